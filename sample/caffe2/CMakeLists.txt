set(ATEN "${PROJECT_SOURCE_DIR}/aten/src/ATen")
configure_file("${ATEN}/Config.h.in" "${ATEN}/Config.h")

file(GLOB cpu_sources CONFIGURE_DEPENDS "${ATEN}/core/*.cpp" "${ATEN}/native/*.cpp")
add_library(torch_cpu SHARED ${cpu_sources} "${ATEN_GENERATED_DIR}/RegisterCPU.cpp")
target_compile_definitions(torch_cpu PUBLIC AT_PER_OPERATOR_HEADERS PRIVATE CAFFE2_BUILD_MAIN_LIB)
target_include_directories(torch_cpu PUBLIC
  "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/aten/src" "${PROJECT_BINARY_DIR}/aten/src"
)
if(USE_OPENMP)
  # Visual Studio's libomp.lib makes this DLL import libomp140.x86_64.dll.
  target_compile_options(torch_cpu PRIVATE /openmp)
  target_link_libraries(torch_cpu PRIVATE libomp)
endif()
if(USE_DISTRIBUTED)
  target_sources(torch_cpu PRIVATE "${TORCH_SRC_DIR}/csrc/distributed/TCPStore.cpp")
  target_link_libraries(torch_cpu PRIVATE uv)
endif()

install(TARGETS torch_cpu DESTINATION "${TORCH_INSTALL_LIB_DIR}")
install(DIRECTORY "${ATEN}/core" DESTINATION "${TORCH_INSTALL_INCLUDE_DIR}/ATen" FILES_MATCHING PATTERN "*.h")
install(FILES "${ATEN}/Config.h" DESTINATION "${TORCH_INSTALL_INCLUDE_DIR}/ATen")
install(FILES "${PROJECT_SOURCE_DIR}/c10/macros/Export.h" DESTINATION "${TORCH_INSTALL_INCLUDE_DIR}/c10/macros")

if(NOT USE_ROCM)
  return()
endif()

add_library(c10_hip SHARED "${PROJECT_SOURCE_DIR}/c10/hip/HIPFunctions.cpp")
target_compile_definitions(c10_hip PRIVATE C10_CUDA_BUILD_MAIN_LIB PUBLIC USE_ROCM)
target_include_directories(c10_hip PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(c10_hip PUBLIC hip::amdhip64)

file(GLOB hip_host_sources CONFIGURE_DEPENDS
  "${ATEN}/native/hip/*.cpp" "${ATEN}/native/miopen/*.cpp" "${ATEN}/native/sparse/hip/*.cpp"
)
file(GLOB hip_kernels CONFIGURE_DEPENDS "${ATEN}/native/hip/*.hip" "${ATEN}/native/transformers/hip/*.hip")
foreach(source IN LISTS hip_kernels)
  get_filename_component(name "${source}" NAME)
  # The default unit id hashes the file's path into the code.
  set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS "-cuid=${name}")
endforeach()

add_library(torch_hip SHARED ${hip_host_sources} "${ATEN_GENERATED_DIR}/RegisterCUDA.cpp" ${hip_kernels})
set_target_properties(torch_hip PROPERTIES LINKER_LANGUAGE CXX)
# The kernels' headers say dllimport, and this DLL defines them.
target_compile_options(torch_hip PRIVATE -Wno-inconsistent-dllimport)
target_link_libraries(torch_hip PRIVATE torch_cpu c10_hip roc::hipblas roc::rocblas roc::MIOpen)
if(USE_FLASH_ATTENTION)
  target_compile_definitions(torch_hip PRIVATE USE_FLASH_ATTENTION)
  target_link_libraries(torch_hip PRIVATE __caffe2_aotriton)
endif()

install(TARGETS c10_hip torch_hip DESTINATION "${TORCH_INSTALL_LIB_DIR}")
