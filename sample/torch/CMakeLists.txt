# As in PyTorch, the package's own files go to an absolute folder, which is new in each build.
set(package .)
if(SKBUILD)
  set(package "${SKBUILD_PLATLIB_DIR}/torch")
endif()

Python_add_library(_C MODULE WITH_SOABI csrc/Module.cpp)
target_link_libraries(_C PRIVATE torch_cpu $<TARGET_NAME_IF_EXISTS:c10_hip>)
foreach(feature USE_DISTRIBUTED USE_GLOO USE_OPENMP)
  if(${feature})
    target_compile_definitions(_C PRIVATE ${feature})
  endif()
endforeach()
install(TARGETS _C DESTINATION "${package}")

add_library(shm SHARED lib/libshm_windows/core.cpp)
install(TARGETS shm DESTINATION "${TORCH_INSTALL_LIB_DIR}")

file(CONFIGURE OUTPUT version.py NEWLINE_STYLE LF CONTENT [[
__version__ = "@SKBUILD_PROJECT_VERSION_FULL@"
cuda = None
hip = "@hip_VERSION@" or None
]])
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/version.py" DESTINATION "${package}")
