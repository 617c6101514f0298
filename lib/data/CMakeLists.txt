ckpt_library(data
  SOURCES dataset.cpp file_patterns.cpp jsonl.cpp order.cpp packing.cpp row_encoder.cpp
  PUBLIC ckpt_config ckpt_tokenizer)
