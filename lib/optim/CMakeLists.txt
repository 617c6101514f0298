ckpt_library(optim
  SOURCES adamw.cpp optimizer.cpp schedule.cpp
  PUBLIC ckpt_engine)
ckpt_use_torch_header(ckpt_optim)
