ckpt_library(engine
  SOURCES executor.cpp parameter_store.cpp
  PUBLIC ckpt_config ckpt_models)
ckpt_use_torch_header(ckpt_engine)
