ckpt_library(eval
  SOURCES batcher.cpp eval_items.cpp evaluator.cpp generation.cpp joint_read.cpp shown_text.cpp text_scorer.cpp
  PUBLIC ckpt_metrics ckpt_plan ckpt_source)
