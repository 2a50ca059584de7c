# What setup.py did after CMake. rockwheel's patches add their install rules to the block below.

if(WIN32 AND BUILD_PYTHON)
  file(TO_CMAKE_PATH "$ENV{VCTOOLSREDISTDIR}" redist)
  install(FILES "${redist}/x64/c++.dll" DESTINATION lib)
  install(FILES torch/version.py DESTINATION .)
  install(FILES third_party/sleef/sleef.lib DESTINATION lib)

  Python_add_library(_C MODULE WITH_SOABI torch/csrc/stub.c)
  target_link_libraries(_C PRIVATE $<LINK_ONLY:torch_python>)
  install(TARGETS _C DESTINATION .)

  set_target_properties(functorch PROPERTIES OUTPUT_NAME _C SUFFIX ".${Python_SOABI}.pyd")
  install(TARGETS functorch DESTINATION "${SKBUILD_PLATLIB_DIR}/functorch")
endif()

include(cmake/PrecompiledHeaders.cmake)
add_subdirectory(test/probes EXCLUDE_FROM_ALL)
