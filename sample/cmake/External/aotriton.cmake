# aotriton, dlfcn-win32 and xz are external projects. Their files reach torch/lib only while the build runs.
if(NOT __AOTRITON_INCLUDED)
  set(__AOTRITON_INCLUDED TRUE)
  include(ExternalProject)

  set(__AOTRITON_VER "0.12b")
  set(__AOTRITON_SOURCE_DIR "${PROJECT_SOURCE_DIR}/third_party/aotriton")
  set(__AOTRITON_INSTALL_DIR "${PROJECT_SOURCE_DIR}/torch")
  set(__AOTRITON_IMAGE_LIST amd-gfx90a amd-gfx942 amd-gfx950 amd-gfx110x amd-gfx115x amd-gfx120x amd-gfx1250)
  add_library(__caffe2_aotriton INTERFACE)

  if(DEFINED ENV{AOTRITON_INSTALLED_PREFIX})
    # As in PyTorch, the value is used as it comes, and the files go to the source tree.
    install(DIRECTORY "$ENV{AOTRITON_INSTALLED_PREFIX}/lib" DESTINATION "${__AOTRITON_INSTALL_DIR}")
    set(__AOTRITON_INSTALL_DIR "$ENV{AOTRITON_INSTALLED_PREFIX}")
  else()
    set(__DLFCN_INSTALL_DIR "${CMAKE_CURRENT_BINARY_DIR}/dlfcn-win32-install/bin")
    ExternalProject_Add(dlfcn-win32_external
      PREFIX "${CMAKE_CURRENT_BINARY_DIR}/dlfcn-win32"
      SOURCE_DIR "${PROJECT_SOURCE_DIR}/third_party/dlfcn-win32" GIT_TAG v1.4.2
      BINARY_DIR "${__DLFCN_INSTALL_DIR}"
      CONFIGURE_COMMAND ""
      BUILD_COMMAND "${CMAKE_CXX_COMPILER}" --target=x86_64-pc-windows-msvc /nologo /c /MD -- <SOURCE_DIR>/dlfcn.c
      COMMAND "${CMAKE_LINKER}" /nologo /dll /manifest:no /out:dl.dll dlfcn.obj
      INSTALL_COMMAND ""
    )
    ExternalProject_Add_Step(dlfcn-win32_external copy_to_aotriton
      COMMAND "${CMAKE_COMMAND}" -E copy "${__DLFCN_INSTALL_DIR}/dl.dll" "${__AOTRITON_INSTALL_DIR}/lib/"
      DEPENDEES install
    )

    # The sample takes xz ready-made.
    set(__XZ_PREBUILT "${ROCM_PATH}/lib/rocm_sysdeps")
    set(__XZ_INSTALL_DIR "${CMAKE_CURRENT_BINARY_DIR}/xz-install")
    ExternalProject_Add(xz_external
      PREFIX "${CMAKE_CURRENT_BINARY_DIR}/xz"
      SOURCE_DIR "${__XZ_PREBUILT}"
      CONFIGURE_COMMAND ""
      BUILD_COMMAND ""
      INSTALL_COMMAND "${CMAKE_COMMAND}" -E copy_directory <SOURCE_DIR> "${__XZ_INSTALL_DIR}"
    )
    ExternalProject_Add_Step(xz_external copy_to_aotriton
      COMMAND "${CMAKE_COMMAND}" -E copy "${__XZ_INSTALL_DIR}/bin/liblzma.dll" "${__AOTRITON_INSTALL_DIR}/lib/"
      DEPENDEES install
    )

    ExternalProject_Add(aotriton_runtime
      PREFIX "${CMAKE_CURRENT_BINARY_DIR}/aotriton"
      SOURCE_DIR "${__AOTRITON_SOURCE_DIR}"
      DEPENDS dlfcn-win32_external xz_external
      CONFIGURE_COMMAND ""
      BUILD_COMMAND "${CMAKE_CXX_COMPILER}" --target=x86_64-pc-windows-msvc /nologo /c /O2 /MD /std:c++17
        /I<SOURCE_DIR>/include "/I${__XZ_INSTALL_DIR}/include" /Foflash.obj -- <SOURCE_DIR>/flash.cpp
      COMMAND "${CMAKE_LINKER}" /nologo /dll /manifest:no /out:aotriton_v2.dll
        flash.obj "/libpath:${__XZ_INSTALL_DIR}/lib" lzma.lib "/libpath:${__DLFCN_INSTALL_DIR}" dl.lib
      INSTALL_COMMAND "${CMAKE_COMMAND}" -E copy aotriton_v2.dll aotriton_v2.lib "${__AOTRITON_INSTALL_DIR}/lib/"
      INSTALL_BYPRODUCTS "${__AOTRITON_INSTALL_DIR}/lib/aotriton_v2.lib"
    )
    ExternalProject_Add_StepDependencies(aotriton_runtime build
      "${__AOTRITON_SOURCE_DIR}/flash.cpp" "${__AOTRITON_SOURCE_DIR}/include/aotriton/flash.h"
    )
    add_dependencies(__caffe2_aotriton aotriton_runtime)

    foreach(image IN LISTS __AOTRITON_IMAGE_LIST)
      string(REGEX REPLACE "^amd-|x+$" "" prefix ${image})
      if(PYTORCH_ROCM_ARCH MATCHES "(^|;)${prefix}")
        ExternalProject_Add(aotriton_image_${image}
          SOURCE_DIR "${__AOTRITON_SOURCE_DIR}"
          CONFIGURE_COMMAND ""
          BUILD_COMMAND ""
          INSTALL_COMMAND "${Python_EXECUTABLE}" <SOURCE_DIR>/write_images.py
            "${__AOTRITON_INSTALL_DIR}/lib/aotriton.images/${image}"
        )
        ExternalProject_Add_StepDependencies(aotriton_image_${image} install
          "${__AOTRITON_SOURCE_DIR}/write_images.py"
        )
        add_dependencies(__caffe2_aotriton aotriton_image_${image})
      endif()
    endforeach()
  endif()

  target_link_libraries(__caffe2_aotriton INTERFACE "${__AOTRITON_INSTALL_DIR}/lib/aotriton_v2.lib")
  target_include_directories(__caffe2_aotriton INTERFACE "${__AOTRITON_SOURCE_DIR}/include")
  set(AOTRITON_FOUND TRUE)

  install(DIRECTORY "${__AOTRITON_INSTALL_DIR}/lib/"
    DESTINATION "lib"
    FILES_MATCHING PATTERN "libaotriton_v2*.so*"
  )
  install(DIRECTORY "${__AOTRITON_INSTALL_DIR}/lib/aotriton.images"
    DESTINATION "lib"
    OPTIONAL
  )
endif() # __AOTRITON_INCLUDED
