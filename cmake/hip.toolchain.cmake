# Makes HIP a working CMake language beside clang-cl, for the projects of --project.
#
# CMake expects one kind of command line for all languages, so it would give clang-cl's flags to the HIP
# compiler, which is clang++. Here CMake identifies no HIP compiler, and so loads none of its own rules for it.
# This file gives them instead: clang++ compiles, and lld-link links as it does for C++.
#
# It reads these environment variables, because try_compile and external projects inherit them:
#
#   ROCKWHEEL_LLVM_BIN   the folder with lld-link and llvm-lib
#   HIPCXX, ROCM_PATH    the HIP compiler and the SDK
#   GPU_TARGETS          the list of targets

if(CMAKE_HOST_WIN32)
  file(TO_CMAKE_PATH "$ENV{ROCKWHEEL_LLVM_BIN}/lld-link.exe" CMAKE_LINKER)
  file(TO_CMAKE_PATH "$ENV{ROCKWHEEL_LLVM_BIN}/llvm-lib.exe" CMAKE_AR)
else()
  include("${CMAKE_CURRENT_LIST_DIR}/windows-clang-cl.toolchain.cmake")
endif()

# These are cache entries, so that they beat a project's defaults.
foreach(_name CMAKE_HIP_ARCHITECTURES GPU_TARGETS AMDGPU_TARGETS)
  set(${_name} "$ENV{GPU_TARGETS}" CACHE STRING "The GPU targets")
endforeach()
set(ROCM_PATH "$ENV{ROCM_PATH}" CACHE PATH "The ROCm SDK")
set(HIP_PLATFORM amd CACHE STRING "The maker of the GPUs")
set(CMAKE_HIP_COMPILER "$ENV{HIPCXX}" CACHE FILEPATH "The HIP compiler")

set(CMAKE_HIP_PLATFORM amd)
set(CMAKE_HIP_COMPILER_ROCM_ROOT "$ENV{ROCM_PATH}")
set(CMAKE_HIP_COMPILER_ID_RUN TRUE)
set(CMAKE_HIP_COMPILER_FORCED TRUE)
set(CMAKE_HIP_SIMULATE_ID MSVC)
set(CMAKE_HIP_SIZEOF_DATA_PTR 8)
# With these, a target that has HIP sources links the SDK's runtime.
set(CMAKE_HIP_RUNTIME_LIBRARY_DEFAULT SHARED)
set(CMAKE_HIP_RUNTIME_LIBRARY_LINK_OPTIONS_SHARED "")
set(CMAKE_HIP_RUNTIME_LIBRARIES_SHARED "")

# Compiling
set(CMAKE_HIP_COMPILE_OBJECT "<CMAKE_HIP_COMPILER> <DEFINES> <INCLUDES> <FLAGS> -o <OBJECT> -x hip -c <SOURCE>")
set(CMAKE_DEPFILE_FLAGS_HIP "-MD -MT <DEP_TARGET> -MF <DEP_FILE>")
set(CMAKE_HIP_DEPFILE_FORMAT gcc)
set(CMAKE_HIP_DEPENDS_USE_COMPILER TRUE)
set(CMAKE_INCLUDE_SYSTEM_FLAG_HIP "-isystem ")
set(CMAKE_HIP_COMPILE_OPTIONS_WARNING_AS_ERROR -Werror)
set(CMAKE_HIP_FLAGS_INIT "-DWIN32 -D_WINDOWS -fms-runtime-lib=dll")
set(CMAKE_HIP_FLAGS_RELEASE_INIT "-O3 -DNDEBUG")
set(CMAKE_HIP_FLAGS_RELWITHDEBINFO_INIT "-O2 -DNDEBUG -g -gcodeview")
set(CMAKE_HIP_FLAGS_MINSIZEREL_INIT "-Os -DNDEBUG")
set(CMAKE_HIP_FLAGS_DEBUG_INIT "-O0 -g -gcodeview")

set(CMAKE_HIP_COMPILE_OPTIONS_MSVC_RUNTIME_LIBRARY_MultiThreaded -fms-runtime-lib=static)
set(CMAKE_HIP_COMPILE_OPTIONS_MSVC_RUNTIME_LIBRARY_MultiThreadedDLL -fms-runtime-lib=dll)
set(CMAKE_HIP_COMPILE_OPTIONS_MSVC_RUNTIME_LIBRARY_MultiThreadedDebug -fms-runtime-lib=static_dbg)
set(CMAKE_HIP_COMPILE_OPTIONS_MSVC_RUNTIME_LIBRARY_MultiThreadedDebugDLL -fms-runtime-lib=dll_dbg)
foreach(_format Embedded ProgramDatabase EditAndContinue)
  set(CMAKE_HIP_COMPILE_OPTIONS_MSVC_DEBUG_INFORMATION_FORMAT_${_format} -g -gcodeview)
endforeach()
foreach(_check PossibleDataLoss StackFrameErrorCheck UninitializedVariable RTCsu)
  set(CMAKE_HIP_COMPILE_OPTIONS_MSVC_RUNTIME_CHECKS_${_check} "")
endforeach()

set(CMAKE_HIP_STANDARD_COMPUTED_DEFAULT 17)
set(CMAKE_HIP_STANDARD_DEFAULT 17)
set(CMAKE_HIP_EXTENSIONS_DEFAULT OFF)
set(CMAKE_HIP_STANDARD_LATEST 23)
set(CMAKE_HIP_COMPILE_FEATURES "")
foreach(_standard 98 11 14 17 20 23)
  set(CMAKE_HIP${_standard}_STANDARD_COMPILE_OPTION -std=c++${_standard})
  set(CMAKE_HIP${_standard}_EXTENSION_COMPILE_OPTION -std=gnu++${_standard})
  set(CMAKE_HIP${_standard}_COMPILE_FEATURES hip_std_${_standard})
  list(APPEND CMAKE_HIP_COMPILE_FEATURES hip_std_${_standard})
endforeach()
# Microsoft's C++ library needs C++14, which is also the oldest that clang-cl takes.
foreach(_standard 98 11)
  set(CMAKE_HIP${_standard}_STANDARD_COMPILE_OPTION -std=c++14)
  set(CMAKE_HIP${_standard}_EXTENSION_COMPILE_OPTION -std=gnu++14)
endforeach()

# Linking
set(_link "<CMAKE_LINKER> /nologo <OBJECTS> /out:<TARGET> /implib:<TARGET_IMPLIB> /pdb:<TARGET_PDB>")
set(CMAKE_HIP_LINK_EXECUTABLE "${_link} <LINK_FLAGS> <LINK_LIBRARIES>")
set(CMAKE_HIP_CREATE_SHARED_LIBRARY "${_link} /dll <LINK_FLAGS> <LINK_LIBRARIES>")
set(CMAKE_HIP_CREATE_STATIC_LIBRARY "<CMAKE_AR> /nologo <LINK_FLAGS> /out:<TARGET> <OBJECTS>")
set(CMAKE_HIP_STANDARD_LIBRARIES_INIT
  "kernel32.lib user32.lib gdi32.lib winspool.lib shell32.lib ole32.lib oleaut32.lib uuid.lib comdlg32.lib advapi32.lib")
set(CMAKE_SHARED_LIBRARY_CREATE_HIP_FLAGS "")
set(CMAKE_SHARED_MODULE_CREATE_HIP_FLAGS "")
set(CMAKE_HIP_LINK_MODE LINKER)
set(CMAKE_HIP_LIBRARY_PATH_FLAG "-LIBPATH:")
set(CMAKE_HIP_LINK_LIBRARY_FLAG "")
set(CMAKE_HIP_LINK_DEF_FILE_FLAG "/DEF:")
set(CMAKE_HIP_USE_RESPONSE_FILE_FOR_OBJECTS 1)
set(CMAKE_HIP_LINKER_SUPPORTS_PDB ON)

get_property(_in_try_compile GLOBAL PROPERTY IN_TRY_COMPILE)
if(NOT _in_try_compile)
  include("${CMAKE_CURRENT_LIST_DIR}/hip-project.cmake")
endif()
