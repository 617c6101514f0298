ckpt_library(models
  SOURCES
    attention_layers.cpp device_batch.cpp family.cpp initial_weights.cpp layers.cpp model_builder.cpp model_config.cpp
    rotary_frequencies.cpp size_limits.cpp
    families/bart.cpp families/bert2bert.cpp families/gpt2.cpp families/llama.cpp families/t5.cpp
  PUBLIC ckpt_data ckpt_ops ckpt_weights)
ckpt_use_torch_header(ckpt_models)
