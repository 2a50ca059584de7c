# Small targets for tests/real, each of which shows something that otherwise takes the whole build.

add_executable(c10_probe c10_probe.cpp)
target_link_libraries(c10_probe PRIVATE c10)

if(USE_ROCM)
  set(_native "${PROJECT_SOURCE_DIR}/aten/src/ATen/native/hip")
  _hip_objects(int4mm_probe torch_hip "${_native}/int4mm.hip")

  # A kernel and its caller, as in torch_hip.dll, with nothing else of it.
  set(_callers "${PROJECT_BINARY_DIR}/aten/src/ATen/RegisterCUDA.cpp")
  set_source_files_properties("${_callers}" PROPERTIES GENERATED TRUE)
  add_library(blas_probe SHARED "${_native}/Blas.cpp" "${_callers}")
  foreach(_property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS)
    set_property(TARGET blas_probe PROPERTY ${_property} $<TARGET_PROPERTY:torch_hip,${_property}>)
  endforeach()
  target_link_options(blas_probe PRIVATE /force:unresolved)
  add_dependencies(blas_probe ATEN_CPU_FILES_GEN_TARGET ATEN_CUDA_FILES_GEN_TARGET)
endif()
