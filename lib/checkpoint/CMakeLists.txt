ckpt_library(checkpoint
  SOURCES checkpoint.cpp checkpoint_folder.cpp manifest.cpp run_weights.cpp shard_writer.cpp
  PUBLIC ckpt_engine)
