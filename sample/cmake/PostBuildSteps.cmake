# These install steps belong to no target.

file(TO_CMAKE_PATH "${Python_EXECUTABLE}" _python)
install(CODE "
  execute_process(COMMAND \"${_python}\" \"${PROJECT_SOURCE_DIR}/tools/wrap_headers.py\"
    \"\${CMAKE_INSTALL_PREFIX}/${TORCH_INSTALL_INCLUDE_DIR}\")
")

# These DLLs are needed at run time.
if(WIN32 AND BUILD_PYTHON)
  if(USE_DISTRIBUTED)
    file(TO_CMAKE_PATH "$ENV{libuv_ROOT}/bin/uv.dll" _uv_dll)
    if(EXISTS "${_uv_dll}")
      install(FILES "${_uv_dll}" DESTINATION "${TORCH_INSTALL_LIB_DIR}")
    endif()
  endif()
endif()
