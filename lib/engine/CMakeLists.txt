ckpt_library(engine
  SOURCES
    activation_offload.cpp block_schedule.cpp executor.cpp flat_layout.cpp float_pieces.cpp gradient_chain.cpp
    gradient_reducer.cpp optimizer_state.cpp parameter_store.cpp shard_updates.cpp state_buffer.cpp
    state_memory.cpp weight_gatherer.cpp
  PUBLIC ckpt_comm ckpt_config ckpt_models)
ckpt_use_torch_header(ckpt_engine)
