ckpt_library(export
  SOURCES
    adapter_config.cpp adapter_weights.cpp carried_parts.cpp export_companions.cpp export_folder.cpp exported_config.cpp
    run_export.cpp
  PUBLIC ckpt_checkpoint ckpt_generate ckpt_report)
