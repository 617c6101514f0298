ckpt_library(load
  SOURCES batch_limits.cpp eval_reference.cpp hardware.cpp inference.cpp kernel_guard.cpp model_loader.cpp run_inputs.cpp
  PUBLIC ckpt_eval ckpt_kernel_check)
