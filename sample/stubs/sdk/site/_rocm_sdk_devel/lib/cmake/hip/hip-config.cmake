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
