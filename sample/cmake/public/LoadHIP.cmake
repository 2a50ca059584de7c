set(PYTORCH_ROCM_ARCH "$ENV{PYTORCH_ROCM_ARCH}")
if(NOT PYTORCH_ROCM_ARCH)
  message(FATAL_ERROR "Set PYTORCH_ROCM_ARCH to the GPU targets.")
endif()
file(TO_CMAKE_PATH "$ENV{ROCM_PATH}" ROCM_PATH)
find_package(hip REQUIRED CONFIG)

# Compiles HIP files by custom commands, which no compiler launcher wraps, and adds the objects to a target.
function(hip_add_sources target)
  list(TRANSFORM PYTORCH_ROCM_ARCH PREPEND "/clang:--offload-arch=" OUTPUT_VARIABLE arches)
  foreach(source IN LISTS ARGN)
    get_filename_component(name "${source}" NAME)
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${target}_generated_${name}.obj")
    add_custom_command(
      OUTPUT "${object}"
      COMMAND "${CMAKE_CXX_COMPILER}" --target=x86_64-pc-windows-msvc /nologo /c /O2 /Gy- /MD /std:c++17
        -x hip ${arches} /clang:--offload-compress /clang:-nogpulib /clang:-nogpuinc -Wno-inconsistent-dllimport
        # The default unit id hashes the file's path into the code.
        "/clang:-cuid=${name}"
        "/I$<JOIN:$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>,;/I>"
        "/D$<JOIN:$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>,;/D>"
        /clang:-MD "/clang:-MF${object}.d" "/clang:-MT${target}_generated_${name}.obj"
        "/Fo${object}" -- "${source}"
      DEPENDS "${source}"
      DEPFILE "${object}.d"
      COMMENT "Building HIPCC object ${name}.obj"
      COMMAND_EXPAND_LISTS VERBATIM
    )
    target_sources(${target} PRIVATE "${object}")
  endforeach()
endfunction()
