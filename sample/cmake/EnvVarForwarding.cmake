# Every BUILD_*, USE_* and CMAKE_* variable of the environment becomes a cache entry, unless it is defined.
# As in PyTorch of June 2026, the environment is read as a CMake list. So a value ends at its first
# semicolon, and one with a final backslash swallows the next variable.
execute_process(COMMAND "${CMAKE_COMMAND}" -E environment OUTPUT_VARIABLE _environment)
string(REPLACE "\n" ";" _environment "${_environment}")
foreach(_assignment IN LISTS _environment)
  if(_assignment MATCHES "^((BUILD|USE|CMAKE)_[A-Za-z0-9_]*)=(.*)")
    if(NOT DEFINED ${CMAKE_MATCH_1})
      set(${CMAKE_MATCH_1} "${CMAKE_MATCH_3}" CACHE STRING "From the environment")
    endif()
  endif()
endforeach()
