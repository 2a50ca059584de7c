# As in PyTorch, a feature whose dependency is missing is turned off, and the build goes on. A plain
# variable does that, so the cache still reads ON.

if(USE_DISTRIBUTED AND NOT DEFINED ENV{libuv_ROOT})
  set(USE_DISTRIBUTED OFF)
  set(USE_GLOO OFF)
  message(WARNING "Without libuv_ROOT there is no libuv, so USE_DISTRIBUTED is turned off.")
endif()
if(USE_DISTRIBUTED)
  find_library(libuv_LIBRARY NAMES uv libuv PATHS "$ENV{libuv_ROOT}/lib" NO_DEFAULT_PATH NO_CACHE REQUIRED)
  # As in gloo, the headers' folder is written as a file's path with "/.." after it.
  find_file(uv_HEADER_PATH uv.h PATHS "$ENV{libuv_ROOT}/include" NO_DEFAULT_PATH REQUIRED)
  add_library(uv UNKNOWN IMPORTED)
  set_target_properties(uv PROPERTIES
    IMPORTED_LOCATION "${libuv_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${uv_HEADER_PATH}/.."
  )
endif()

string(COMPARE EQUAL "$ENV{BLAS}" OpenBLAS USE_BLAS)
set(USE_LAPACK 0)
if(USE_BLAS AND EXISTS "$ENV{OpenBLAS_HOME}/include/lapack.h")
  set(USE_LAPACK 1)
else()
  message(STATUS "No library has its functions. Not using LAPACK.")
endif()

if(USE_ROCM)
  include(cmake/public/LoadHIP.cmake)
  if(NOT PYTORCH_FOUND_HIP)
    set(USE_ROCM OFF)
  endif()
endif()
