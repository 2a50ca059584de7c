# Adapts a project's own settings to the pair of clang-cl and clang++. hip.toolchain.cmake includes this.
include_guard(GLOBAL)

# A setup.py passes on no -D of ours, so the probe with the recipe's definitions comes by the environment.
if(DEFINED ENV{CMAKE_PROJECT_INCLUDE_BEFORE} AND NOT CMAKE_PROJECT_INCLUDE_BEFORE)
  include("$ENV{CMAKE_PROJECT_INCLUDE_BEFORE}")
endif()

# Under if(MSVC), projects give options such as /utf-8 to every language. clang++ would take them for files.
function(rockwheel_keep_cl_options_from_hip target property)
  get_property(_options TARGET ${target} PROPERTY ${property})
  set(_old_options "${_options}")
  list(TRANSFORM _options REPLACE "^/([DU][A-Za-z_].*)$" "-\\1")
  list(TRANSFORM _options REPLACE "^/[^/$<>]+$" "$<$<NOT:$<COMPILE_LANGUAGE:HIP>>:\\0>")
  if(NOT _options STREQUAL _old_options)
    set_property(TARGET ${target} PROPERTY ${property} "${_options}")
  endif()
endfunction()

function(rockwheel_adapt_targets directory)
  get_property(_targets DIRECTORY "${directory}" PROPERTY BUILDSYSTEM_TARGETS)
  get_property(_imported_targets DIRECTORY "${directory}" PROPERTY IMPORTED_TARGETS)
  foreach(_target IN LISTS _targets _imported_targets)
    if(TARGET ${_target})
      rockwheel_keep_cl_options_from_hip(${_target} COMPILE_OPTIONS)
      rockwheel_keep_cl_options_from_hip(${_target} INTERFACE_COMPILE_OPTIONS)
    endif()
  endforeach()
  get_property(_subdirectories DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(_subdirectory IN LISTS _subdirectories)
    rockwheel_adapt_targets("${_subdirectory}")
  endforeach()
endfunction()

cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL rockwheel_adapt_targets "${CMAKE_SOURCE_DIR}")
