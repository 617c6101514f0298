ckpt_library(weights
  SOURCES float_codec.cpp safetensors_format.cpp safetensors_writer.cpp weight_files.cpp
  PUBLIC ckpt_base)
