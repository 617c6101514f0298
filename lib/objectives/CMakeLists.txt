ckpt_library(objectives
  SOURCES dpo.cpp objective.cpp sft.cpp
  PUBLIC ckpt_data ckpt_ops)
ckpt_use_torch_header(ckpt_objectives)
