Python_add_library(_C MODULE WITH_SOABI csrc/Module.cpp)
target_link_libraries(_C PRIVATE torch_cpu c10_hip)
install(TARGETS _C DESTINATION .)

file(CONFIGURE OUTPUT version.py NEWLINE_STYLE LF CONTENT [[
__version__ = "@SKBUILD_PROJECT_VERSION_FULL@"
cuda = None
hip = "@hip_VERSION@"
]])
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/version.py" DESTINATION .)
