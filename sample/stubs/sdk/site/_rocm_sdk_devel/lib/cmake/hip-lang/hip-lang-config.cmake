# CMake looks for this package when it enables HIP as a language, and links its target to all HIP code.
get_filename_component(_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET hip-lang::device)
  add_library(hip-lang::device INTERFACE IMPORTED)
  target_include_directories(hip-lang::device INTERFACE "${_root}/include")
  target_link_libraries(hip-lang::device INTERFACE "${_root}/lib/amdhip64.lib")
  # The stub SDK has neither device libraries nor the headers that clang would include by itself.
  target_compile_options(hip-lang::device INTERFACE "$<$<COMPILE_LANGUAGE:HIP>:-nogpulib;-nogpuinc>")
endif()
set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)
