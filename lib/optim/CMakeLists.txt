ckpt_library(optim
  SOURCES adamw.cpp schedule.cpp
  PUBLIC ckpt_config ckpt_ops)
ckpt_use_torch_header(ckpt_optim)
