# Replaces CMake's FindPython3 in a cross build. It gives what FindPython.cmake finds under Python3's names.

find_package(Python QUIET COMPONENTS ${Python3_FIND_COMPONENTS})
foreach(_name
    EXECUTABLE VERSION VERSION_MAJOR VERSION_MINOR VERSION_PATCH SOABI INCLUDE_DIRS LIBRARIES SABI_LIBRARIES
    NumPy_VERSION NumPy_INCLUDE_DIRS)
  set(Python3_${_name} "${Python_${_name}}")
endforeach()
foreach(_component IN LISTS Python3_FIND_COMPONENTS)
  set(Python3_${_component}_FOUND ${Python_${_component}_FOUND})
endforeach()
foreach(_target Interpreter Module Python SABIModule NumPy)
  if(TARGET Python::${_target} AND NOT TARGET Python3::${_target})
    if(_target STREQUAL "Interpreter")
      add_executable(Python3::Interpreter ALIAS Python::Interpreter)
    else()
      add_library(Python3::${_target} ALIAS Python::${_target})
    endif()
  endif()
endforeach()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Python3
  REQUIRED_VARS Python3_EXECUTABLE Python3_VERSION
  VERSION_VAR Python3_VERSION
  HANDLE_COMPONENTS
)

function(Python3_add_library)
  Python_add_library(${ARGV})
endfunction()
