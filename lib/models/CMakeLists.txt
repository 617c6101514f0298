ckpt_library(models
  SOURCES
    bert2bert.cpp device_batch.cpp family.cpp gpt2.cpp initial_weights.cpp layers.cpp llama.cpp model_builder.cpp
    model_config.cpp rotary_frequencies.cpp size_limits.cpp t5.cpp
  PUBLIC ckpt_data ckpt_ops ckpt_weights)
ckpt_use_torch_header(ckpt_models)
