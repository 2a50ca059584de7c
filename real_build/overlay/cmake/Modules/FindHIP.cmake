# Extends the SDK's module of this name, and compiles HIP as a CMake language, as PyTorch 2.14 does.
if(NOT CMAKE_HIP_COMPILER_LOADED)
  set(CMAKE_HIP_COMPILER "$ENV{HIP_CLANG_PATH}/clang++.exe")
  set(CMAKE_HIP_PLATFORM amd)
  set(CMAKE_HIP_ARCHITECTURES ${PYTORCH_ROCM_ARCH})
  set(CMAKE_HIP_COMPILER_ROCM_ROOT "${ROCM_PATH}")
  # CMake refuses clang++ beside clang-cl, so it is not told what this compiler is.
  set(CMAKE_HIP_COMPILER_ID_RUN TRUE)
  set(CMAKE_HIP_COMPILER_FORCED TRUE)
  enable_language(HIP)
  set(CMAKE_HIP_COMPILE_OBJECT "<CMAKE_HIP_COMPILER> <DEFINES> <INCLUDES> <FLAGS> -o <OBJECT> -x hip -c <SOURCE>")
  set(CMAKE_HIP_DEPFILE_FORMAT gcc)
  set(CMAKE_HIP_DEPENDS_USE_COMPILER TRUE)
  set(CMAKE_DEPFILE_FLAGS_HIP "-MD -MT <DEP_TARGET> -MF <DEP_FILE>")
  set(CMAKE_HIP_FLAGS "")
endif()

include("${ROCM_PATH}/lib/cmake/hip/FindHIP.cmake")

function(hip_include_directories)
endfunction()

# An object library of HIP files that are compiled with `owner`'s include folders and definitions.
function(_hip_objects name owner)
  set(flags ${HIP_CLANG_FLAGS})
  list(FILTER flags EXCLUDE REGEX "-fPIC|--offload-arch")
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE $<TARGET_PROPERTY:${owner},INCLUDE_DIRECTORIES>)
  target_compile_definitions(${name} PRIVATE $<TARGET_PROPERTY:${owner},COMPILE_DEFINITIONS> NDEBUG)
  target_compile_options(${name} PRIVATE
    ${flags} -O0 -w -Wno-invalid-specialization --offload-compress -fms-runtime-lib=dll
    "SHELL:-Xclang -fno-dllexport-inlines"
  )
  add_dependencies(${name} ATEN_CPU_FILES_GEN_TARGET ATEN_CUDA_FILES_GEN_TARGET)
endfunction()

# clang parses a HIP file twice, so it needs two precompiled headers. Given their folder, it takes the one that fits.
function(_hip_precompile name owner)
  foreach(pass host device)
    set(source "${CMAKE_CURRENT_BINARY_DIR}/${pass}.hip")
    file(CONFIGURE OUTPUT "${source}" CONTENT "#include <ATen/native/hip/KernelPrefix.h>\n")
    set_source_files_properties("${source}" PROPERTIES
      COMPILE_OPTIONS "--cuda-${pass}-only;-S;-Xclang;-emit-pch;-fpch-instantiate-templates")
    list(APPEND sources "${source}")
  endforeach()
  _hip_objects(${name}_pch ${owner} ${sources})
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}_pch.dir")
  set_source_files_properties(${ARGN} PROPERTIES
    COMPILE_OPTIONS "-Xclang;-include-pch;-Xclang;${folder}"
    OBJECT_DEPENDS "${folder}/host.hip.obj;${folder}/device.hip.obj")
endfunction()

function(hip_add_library name)
  set(kernels ${ARGN})
  set(others ${ARGN})
  list(FILTER kernels INCLUDE REGEX "\\.(hip|cu)$")
  list(FILTER others EXCLUDE REGEX "\\.(hip|cu)$")
  # These need composable_kernel, which PyTorch does not use on Windows.
  list(FILTER kernels EXCLUDE REGEX "/hip/(ck_|bgemm_kernels/)")
  add_library(${name} ${others})
  if(kernels)
    # This tree exports by the CUDA macros, which hipify leaves as they are.
    target_compile_definitions(${name} PRIVATE TORCH_CUDA_BUILD_MAIN_LIB)
    set_source_files_properties(${kernels} PROPERTIES LANGUAGE HIP)
    _hip_objects(${name}_kernels ${name} ${kernels})
    target_sources(${name} PRIVATE $<TARGET_OBJECTS:${name}_kernels>)
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
    # Kernel files define some inline functions that c++.dll exports too.
    target_link_options(${name} PRIVATE /force:multiple)
    # This tree links them on Linux alone.
    find_package(hipblaslt REQUIRED)
    target_link_libraries(${name} PRIVATE roc::hipblaslt roc::rocblas)
    # A precompiled header serves one target.
    if(USE_PRECOMPILED_HEADERS AND NOT PYTORCH_ROCM_ARCH MATCHES ";")
      # These include a header of it that has no guard, or need every dtype.
      list(FILTER kernels EXCLUDE REGEX "/(Activation.+Kernel|Unique)[.]hip$")
      _hip_precompile(${name}_kernels ${name} ${kernels})
    endif()
  endif()
endfunction()
