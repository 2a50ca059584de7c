get_filename_component(_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(hip_VERSION 7.14.0)

foreach(_target hip::amdhip64 roc::hipblas roc::rocblas roc::MIOpen)
  if(NOT TARGET ${_target})
    string(REGEX REPLACE ".*::" "" _name ${_target})
    add_library(${_target} UNKNOWN IMPORTED)
    set_target_properties(${_target} PROPERTIES
      IMPORTED_LOCATION "${_root}/lib/${_name}.lib"
      INTERFACE_INCLUDE_DIRECTORIES "${_root}/include"
    )
  endif()
endforeach()

if(NOT TARGET hip::host)
  add_library(hip::host INTERFACE IMPORTED)
  target_compile_definitions(hip::host INTERFACE __HIP_PLATFORM_AMD__=1)
  target_link_libraries(hip::host INTERFACE hip::amdhip64)

  # As in the real SDK, this target makes the C++ compiler take its sources for HIP.
  add_library(hip::device INTERFACE IMPORTED)
  target_link_libraries(hip::device INTERFACE hip::host)
  list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE _architectures)
  foreach(_option "SHELL:-x hip" ${_architectures} -clang:-nogpulib -clang:-nogpuinc)
    target_compile_options(hip::device INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${_option}>")
  endforeach()
endif()
