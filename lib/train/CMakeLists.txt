# Only trainer.cpp sees tensors, so the precompiled ATen header would slow the others down.
ckpt_library(train
  SOURCES
    auto_settings.cpp model_source.cpp run_folder.cpp run_start.cpp saved_state.cpp step_progress.cpp stop_signal.cpp
    trainer.cpp training_run.cpp
  PUBLIC ckpt_checkpoint ckpt_engine ckpt_optim)
