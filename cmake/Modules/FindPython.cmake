# Replaces CMake's FindPython in a cross build. CMake's own module takes everything from one installation.
# Here the interpreter is this machine's, and the headers and import libraries are the Windows Python's.

if(NOT Python_EXECUTABLE)
  find_program(Python_EXECUTABLE NAMES python3 python)
endif()
set(_prefix "$ENV{ROCKWHEEL_PYTHON_PREFIX}")
file(STRINGS "${_prefix}/include/patchlevel.h" _version_line REGEX "^#define PY_VERSION ")
string(REGEX MATCH "([0-9]+)\\.([0-9]+)\\.([0-9]+)" Python_VERSION "${_version_line}")
set(Python_VERSION_MAJOR ${CMAKE_MATCH_1})
set(Python_VERSION_MINOR ${CMAKE_MATCH_2})
set(Python_VERSION_PATCH ${CMAKE_MATCH_3})
set(Python_SOABI "cp${Python_VERSION_MAJOR}${Python_VERSION_MINOR}-win_amd64")
set(Python_INCLUDE_DIRS "${_prefix}/include")
set(Python_LIBRARIES "${_prefix}/libs/python${Python_VERSION_MAJOR}${Python_VERSION_MINOR}.lib")
set(Python_SABI_LIBRARIES "${_prefix}/libs/python${Python_VERSION_MAJOR}.lib")
# scikit-build-core puts the host's Python into these as hints, and PyTorch uses them as they stand.
foreach(_package PYTHON Python Python3)
  set(${_package}_INCLUDE_DIR "${Python_INCLUDE_DIRS}")
  set(${_package}_LIBRARY "${Python_LIBRARIES}")
endforeach()

# Defines an imported target that links one of the Windows Python's import libraries.
function(_python_import target library)
  if(NOT TARGET ${target})
    add_library(${target} UNKNOWN IMPORTED)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION "${library}"
      INTERFACE_INCLUDE_DIRECTORIES "${Python_INCLUDE_DIRS}"
      INTERFACE_LINK_DIRECTORIES "${_prefix}/libs"
    )
  endif()
endfunction()

if(Python_EXECUTABLE)
  set(Python_Interpreter_FOUND TRUE)
  if(NOT TARGET Python::Interpreter)
    add_executable(Python::Interpreter IMPORTED)
    set_target_properties(Python::Interpreter PROPERTIES IMPORTED_LOCATION "${Python_EXECUTABLE}")
  endif()
endif()
if(EXISTS "${Python_LIBRARIES}")
  foreach(_component Development Development.Module Development.Embed)
    set(Python_${_component}_FOUND TRUE)
  endforeach()
  _python_import(Python::Module "${Python_LIBRARIES}")
  _python_import(Python::Python "${Python_LIBRARIES}")
endif()
if(EXISTS "${Python_SABI_LIBRARIES}")
  set(Python_Development.SABIModule_FOUND TRUE)
  _python_import(Python::SABIModule "${Python_SABI_LIBRARIES}")
endif()
if("NumPy" IN_LIST Python_FIND_COMPONENTS)
  include("${CMAKE_CURRENT_LIST_DIR}/WindowsNumPy.cmake")
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Python
  REQUIRED_VARS Python_EXECUTABLE Python_VERSION
  VERSION_VAR Python_VERSION
  HANDLE_COMPONENTS
)

# Defines an extension module, as the function of this name in CMake's own FindPython does.
function(Python_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 _option "MODULE;WITH_SOABI" "" "")
  add_library(${name} MODULE ${_option_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE Python::Module)
  if(_option_WITH_SOABI)
    set_target_properties(${name} PROPERTIES SUFFIX ".${Python_SOABI}.pyd")
  else()
    set_target_properties(${name} PROPERTIES SUFFIX ".pyd")
  endif()
endfunction()
