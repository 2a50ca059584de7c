cmake_minimum_required(VERSION 3.27)

# The stub C runtime can link DLLs, but no programs.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(Torch CXX)

set(CMAKE_INSTALL_MESSAGE NEVER)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_STANDARD_LIBRARIES "")
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:/Gy>)
add_link_options(/opt:ref /manifest:no)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
include(cmake/EnvVarForwarding.cmake)

include(CMakeDependentOption)
option(BUILD_PYTHON "Build the Python bindings" ON)
option(USE_ROCM "Build for AMD GPUs" ON)
option(USE_OPENMP "Share loops between threads" ON)
option(USE_DISTRIBUTED "Build torch.distributed" ON)
cmake_dependent_option(USE_GLOO "Build its Gloo backend" ON USE_DISTRIBUTED OFF)

set(TORCH_SRC_DIR "${PROJECT_SOURCE_DIR}/torch")
set(TORCH_INSTALL_LIB_DIR lib)
set(TORCH_INSTALL_INCLUDE_DIR include)

include(cmake/Dependencies.cmake)
cmake_dependent_option(USE_FLASH_ATTENTION "Build attention on aotriton" ON USE_ROCM OFF)
if(USE_FLASH_ATTENTION)
  include(cmake/External/aotriton.cmake)
endif()
include(cmake/Codegen.cmake)

add_subdirectory(caffe2)
add_subdirectory(torch)

include(cmake/PostBuildSteps.cmake)
