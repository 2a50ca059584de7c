# Cross-compiles for 64-bit Windows with LLVM. It reads the environment, because try_compile and
# external projects inherit that and not the cache:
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

set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
list(PREPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}/Modules")
