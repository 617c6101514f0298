ckpt_library(optim
  SOURCES adafactor.cpp adamw.cpp gradient_tiles.cpp optimizer.cpp schedule.cpp
  PUBLIC ckpt_engine)
ckpt_use_torch_header(ckpt_optim)
