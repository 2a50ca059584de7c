# Every BUILD_*, USE_* and CMAKE_* variable of the environment becomes a cache entry.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import os; print(*os.environ, sep=';', end='')"
  OUTPUT_VARIABLE _names
  COMMAND_ERROR_IS_FATAL ANY
)
list(FILTER _names INCLUDE REGEX "^(BUILD|USE|CMAKE)_")
foreach(_name IN LISTS _names)
  string(REPLACE "\\" "/" _value "$ENV{${_name}}")
  set(${_name} "${_value}" CACHE STRING "From the environment" FORCE)
endforeach()
