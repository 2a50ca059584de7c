# Parsing PyTorch's headers is most of an unoptimised compile, so each library precompiles far more of them
# than PyTorch's own option does. torch_hip's holds no *_native.h, which would hide a kernel's missing header.
if(NOT USE_PRECOMPILED_HEADERS)
  return()
endif()

function(precompile target)
  list(TRANSFORM ARGN REPLACE "(.+)" "$<$<COMPILE_LANGUAGE:CXX>:<\\1$<ANGLE-R>>")
  set_property(TARGET ${target} PROPERTY PRECOMPILE_HEADERS ${ARGN})

  # This object says why it must be the first that the linker sees.
  add_library(${target}_throws OBJECT torch/csrc/throws.cpp)
  foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS)
    set_property(TARGET ${target}_throws PROPERTY ${property} $<TARGET_PROPERTY:${target},${property}>)
  endforeach()
  add_dependencies(${target}_throws ATEN_CPU_FILES_GEN_TARGET generate-torch-sources)
  get_property(sources TARGET ${target} PROPERTY SOURCES)
  set_property(TARGET ${target} PROPERTY SOURCES $<TARGET_OBJECTS:${target}_throws> ${sources})
endfunction()

set(_common ATen/core/Tensor.h ATen/Dispatch.h ATen/TensorIterator.h ATen/TensorUtils.h torch/library.h)
set(_framework
  ATen/ATen.h ATen/Parallel.h ATen/core/dispatch/Dispatcher.h torch/csrc/autograd/function.h
  torch/csrc/jit/api/module.h torch/csrc/jit/ir/ir.h fstream iomanip iostream random regex
)
precompile(torch_cpu ${_common} ${_framework})
precompile(torch_python torch/csrc/python_headers.h ${_common} ${_framework}
  torch/csrc/utils/python_arg_parser.h torch/csrc/jit/python/pybind_utils.h)
if(USE_ROCM)
  precompile(torch_hip ${_common} ATen/hip/HIPContext.h)
endif()

# These clash with something that the precompiled header has already declared.
set(_clashing
  aten/src/ATen/native/PixelShuffle.cpp
  aten/src/ATen/native/TensorTransformations.cpp
  ${PROJECT_BINARY_DIR}/aten/src/ATen/UfuncCPU_add.cpp
  ${PROJECT_BINARY_DIR}/aten/src/ATen/core/TensorMethods.cpp
)
set_source_files_properties(${_clashing} DIRECTORY caffe2 PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(torch/csrc/utils/object_ptr.cpp TARGET_DIRECTORY torch_python
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
