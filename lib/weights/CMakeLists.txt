ckpt_library(weights
  SOURCES float_codec.cpp pickle.cpp piece_reader.cpp safetensors_format.cpp safetensors_writer.cpp stored_tensor.cpp torch_format.cpp
          weight_files.cpp zip_directory.cpp
  PUBLIC ckpt_hub)
