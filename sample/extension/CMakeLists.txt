# Nothing here is for Windows or for rockwheel, which supplies the compilers and the targets.
cmake_minimum_required(VERSION 3.21)
project(sample_axpy LANGUAGES CXX HIP)

find_package(hip REQUIRED)
find_library(TORCH_LIBRARY torch_cpu PATH_SUFFIXES torch/lib REQUIRED)
find_path(TORCH_HEADERS ATen/core/Dispatcher.h PATH_SUFFIXES torch/include REQUIRED)

add_library(axpy MODULE axpy.hip)
target_compile_features(axpy PRIVATE hip_std_17)
target_include_directories(axpy PRIVATE "${TORCH_HEADERS}")
target_link_libraries(axpy PRIVATE hip::host "${TORCH_LIBRARY}")
install(TARGETS axpy DESTINATION sample_axpy)
