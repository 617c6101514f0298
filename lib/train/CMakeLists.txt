ckpt_library(train
  SOURCES
    checkpointer.cpp disk_space.cpp divergence.cpp effect_check.cpp faulty_rows.cpp reference_pass.cpp run_folder.cpp
    run_start.cpp saved_state.cpp step_progress.cpp stop_signal.cpp training_loop.cpp training_run.cpp
  PUBLIC ckpt_load)
