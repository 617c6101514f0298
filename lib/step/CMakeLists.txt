ckpt_library(step
  SOURCES generator.cpp stages.cpp trainer.cpp
  PUBLIC ckpt_engine ckpt_generate ckpt_objectives ckpt_optim)
ckpt_use_torch_header(ckpt_step)
