# Provides the NumPy component of FindPython.cmake. The build environment's NumPy is for this machine, but its
# headers differ from those for Windows only in _numpyconfig.h. So they are copied, with Windows' type sizes.

execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import numpy; print(numpy.__version__, numpy.get_include(), sep=';', end='')"
  OUTPUT_VARIABLE _version_and_headers RESULT_VARIABLE _failed ERROR_QUIET
)
if(_failed)
  set(Python_NumPy_FOUND FALSE)
  return()
endif()
list(POP_FRONT _version_and_headers Python_NumPy_VERSION _headers)

set(Python_NumPy_INCLUDE_DIRS "${CMAKE_BINARY_DIR}/numpy-${Python_NumPy_VERSION}")
set(_config "${Python_NumPy_INCLUDE_DIRS}/numpy/_numpyconfig.h")
if(NOT EXISTS "${_config}")
  file(COPY "${_headers}/" DESTINATION "${Python_NumPy_INCLUDE_DIRS}" PATTERN _numpyconfig.h EXCLUDE)
  file(READ "${_headers}/numpy/_numpyconfig.h" _text)
  foreach(_size "LONG 4" "LONGDOUBLE 8" "COMPLEX_LONGDOUBLE 16" "WCHAR_T 2" "OFF_T 4")
    string(REGEX REPLACE "[0-9]+$" "[0-9]+" _any_size "${_size}")
    string(REGEX REPLACE "(#define NPY_SIZEOF_)${_any_size}" "\\1${_size}" _text "${_text}")
  endforeach()
  string(REGEX REPLACE "#define NPY_HAVE_ENDIAN_H[^\n]*" "" _text "${_text}")
  string(REGEX REPLACE "(#define NPY_VISIBILITY_HIDDEN)[^\n]*" "\\1" _text "${_text}")
  file(WRITE "${_config}" "${_text}")
endif()

set(Python_NumPy_FOUND TRUE)
if(NOT TARGET Python::NumPy)
  add_library(Python::NumPy INTERFACE IMPORTED)
  target_include_directories(Python::NumPy INTERFACE "${Python_NumPy_INCLUDE_DIRS}")
  target_link_libraries(Python::NumPy INTERFACE Python::Module)
endif()
