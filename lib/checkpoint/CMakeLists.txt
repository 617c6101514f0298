ckpt_library(checkpoint
  SOURCES
    checkpoint.cpp checkpoint_folder.cpp exported_config.cpp manifest.cpp model_export.cpp run_weights.cpp
    shard_writer.cpp
  PUBLIC ckpt_engine)
