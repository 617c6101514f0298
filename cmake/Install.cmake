# What `cmake --install` and the wheel hold: the binary, the sweep script, and the example configs with their data.

include(GNUInstallDirs)

if(SKBUILD)
  # In the package whose entry points start them, beside the packages that have LibTorch and Arrow.
  set_target_properties(ckpt-train PROPERTIES INSTALL_RPATH "$ORIGIN/../../torch/lib;$ORIGIN/../../pyarrow")
  set(binary_folder ckpt_train/bin)
  set(data_folder ${SKBUILD_DATA_DIR}/share)
else()
  set_property(TARGET ckpt-train PROPERTY INSTALL_RPATH ${torch_lib})
  if(CKPT_ARROW)
    set_property(TARGET ckpt-train APPEND PROPERTY INSTALL_RPATH ${CKPT_ARROW_DIR})
  endif()
  set(binary_folder ${CMAKE_INSTALL_BINDIR})
  set(data_folder ${CMAKE_INSTALL_DATADIR})
endif()
# Otherwise CMake pads the library path with an empty entry, which makes the loader search the working folder.
set_target_properties(ckpt-train PROPERTIES BUILD_WITH_INSTALL_RPATH ON)

install(TARGETS ckpt-train RUNTIME DESTINATION ${binary_folder})
install(PROGRAMS ${PROJECT_SOURCE_DIR}/scripts/sweep DESTINATION ${binary_folder} RENAME ckpt-train-sweep)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/configs DESTINATION ${data_folder}/ckpt-train)
