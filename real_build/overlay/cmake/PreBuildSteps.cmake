# What setup.py did before it ran CMake, and the settings that this sysroot needs.

execute_process(COMMAND "${CMAKE_COMMAND}" -E environment OUTPUT_VARIABLE _environment)
string(REGEX MATCHALL "\n(BUILD|USE)_[A-Z0-9_]+" _names "\n${_environment}")
list(TRANSFORM _names STRIP)
foreach(_name IN LISTS _names)
  set(${_name} "$ENV{${_name}}" CACHE STRING "From the environment" FORCE)
endforeach()

file(COPY aten/src/ATen/native/native_functions.yaml aten/src/ATen/native/tags.yaml
  DESTINATION "${PROJECT_SOURCE_DIR}/torchgen/packaged/ATen/native")
file(COPY aten/src/ATen/templates DESTINATION "${PROJECT_SOURCE_DIR}/torchgen/packaged/ATen")
file(COPY tools/autograd DESTINATION "${PROJECT_SOURCE_DIR}/torchgen/packaged" PATTERN __pycache__ EXCLUDE)

# On Windows, the build runs the protoc that it has compiled.
if(CMAKE_CROSSCOMPILING)
  set(CAFFE2_CUSTOM_PROTOC_EXECUTABLE "$ENV{PROTOC}")
endif()
set(ENV{MIOPEN_PATH} "$ENV{ROCM_PATH}")

# Unoptimised, with one copy of each CPU kernel and no exported inline functions: all for a short compile.
foreach(_language C CXX)
  set(CMAKE_${_language}_FLAGS_MINSIZEREL "/Od /Gy /GS- /DNDEBUG -w")
  set(${_language}_AVX2_FOUND FALSE CACHE BOOL "")
  set(${_language}_AVX512_FOUND FALSE CACHE BOOL "")
  set(${_language}_HAS_AVX2_1 FALSE CACHE BOOL "")
  set(OpenMP_${_language}_FLAG "-openmp")
endforeach()
string(APPEND CMAKE_CXX_FLAGS " /Zc:dllexportInlines- -Wno-invalid-specialization")
add_link_options(/opt:ref)

# ROCm 7 dropped this name.
add_compile_definitions(hipblasDatatype_t=hipDataType)
