# No file here sees a tensor, so the precompiled ATen header would only slow them down.
ckpt_library(train
  SOURCES
    adapter_config.cpp adapter_weights.cpp auto_settings.cpp base_check.cpp batch_limits.cpp checkpointer.cpp
    disk_space.cpp divergence.cpp effect_check.cpp eval_items.cpp evaluator.cpp export_companions.cpp faulty_rows.cpp
    generation.cpp inference.cpp joint_read.cpp kernel_guard.cpp model_output.cpp model_source.cpp run_folder.cpp
    run_inputs.cpp run_result.cpp run_start.cpp saved_state.cpp start_copy.cpp step_progress.cpp stop_signal.cpp
    stored_model.cpp text_scorer.cpp training_loop.cpp training_run.cpp
  PUBLIC ckpt_checkpoint ckpt_kernel_check ckpt_metrics ckpt_plan ckpt_report)
