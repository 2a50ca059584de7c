set(_functions "${PROJECT_SOURCE_DIR}/aten/src/ATen/native/native_functions.yaml")
set(_generator "${PROJECT_SOURCE_DIR}/torchgen/gen.py")
set(ATEN_GENERATED_DIR "${PROJECT_BINARY_DIR}/aten/src/ATen")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${_functions}" "${_generator}")
execute_process(
  COMMAND "${Python_EXECUTABLE}" "${_generator}" "${_functions}" "${ATEN_GENERATED_DIR}"
  COMMAND_ERROR_IS_FATAL ANY
)
