# Cross-compiles for 64-bit Windows with LLVM. It reads these environment variables, because try_compile
# and external projects inherit the environment and not the cache:
#
#   ROCKWHEEL_LLVM_BIN        the folder with clang-cl, lld-link, llvm-lib, llvm-rc and llvm-mt
#   ROCKWHEEL_PYTHON_PREFIX   the Windows Python to build against (see Modules/FindPython.cmake)
#   INCLUDE, LIB              the C runtime's headers and libraries, as in a developer prompt

set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)

foreach(_language C CXX)
  set(CMAKE_${_language}_COMPILER "$ENV{ROCKWHEEL_LLVM_BIN}/clang-cl")
  set(CMAKE_${_language}_COMPILER_TARGET x86_64-pc-windows-msvc)
endforeach()
set(CMAKE_LINKER "$ENV{ROCKWHEEL_LLVM_BIN}/lld-link")
set(CMAKE_AR "$ENV{ROCKWHEEL_LLVM_BIN}/llvm-lib")
set(CMAKE_RC_COMPILER "$ENV{ROCKWHEEL_LLVM_BIN}/llvm-rc")
set(CMAKE_MT "$ENV{ROCKWHEEL_LLVM_BIN}/llvm-mt")

# Probes link programs, as on Windows. They use the release runtime, which is all that some sysroots have.
set(CMAKE_TRY_COMPILE_CONFIGURATION Release)
# CMake's manifest step needs an llvm-mt with libxml2, and extensions need no manifest.
foreach(_kind EXE SHARED MODULE)
  set(CMAKE_${_kind}_LINKER_FLAGS_INIT /manifest:no)
endforeach()

# This machine's own headers and libraries are for Linux. The sysroot's are searched in their place.
set(CMAKE_SYSTEM_IGNORE_PREFIX_PATH / /usr /usr/local)
set(CMAKE_SYSTEM_INCLUDE_PATH $ENV{INCLUDE})
set(CMAKE_SYSTEM_LIBRARY_PATH $ENV{LIB})

list(PREPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}/Modules")
