ckpt_library(models
  SOURCES device_batch.cpp family.cpp gpt2.cpp initial_weights.cpp layers.cpp model_config.cpp t5.cpp
  PUBLIC ckpt_data ckpt_ops ckpt_weights)
ckpt_use_torch_header(ckpt_models)
