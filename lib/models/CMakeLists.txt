ckpt_library(models
  SOURCES
    attention_layers.cpp attention_settings.cpp causal_lm.cpp delta_net.cpp device_batch.cpp family.cpp gemma_stack.cpp
    initial_weights.cpp layers.cpp model_builder.cpp model_config.cpp multimodal.cpp residual_layers.cpp
    rotary_frequencies.cpp size_limits.cpp
    families/bart.cpp families/bert2bert.cpp families/gemma.cpp families/gemma4.cpp families/gpt2.cpp families/llama.cpp
    families/qwen3_5.cpp families/t5.cpp families/t5gemma.cpp
  PUBLIC ckpt_data ckpt_ops ckpt_weights)
ckpt_use_torch_header(ckpt_models)
