ckpt_library(source
  SOURCES base_check.cpp model_source.cpp run_result.cpp start_copy.cpp stored_model.cpp
  PUBLIC ckpt_export)
