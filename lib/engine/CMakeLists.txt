ckpt_library(engine
  SOURCES
    block_schedule.cpp activation_offload.cpp executor.cpp flat_layout.cpp float_pieces.cpp gradient_reducer.cpp
    parameter_store.cpp weight_gatherer.cpp
  PUBLIC ckpt_comm ckpt_config ckpt_models)
ckpt_use_torch_header(ckpt_engine)
