ckpt_library(engine
  SOURCES
    block_schedule.cpp boundary_shelf.cpp executor.cpp flat_layout.cpp float_pieces.cpp gradient_route.cpp
    parameter_store.cpp weight_supply.cpp
  PUBLIC ckpt_comm ckpt_config ckpt_models)
ckpt_use_torch_header(ckpt_engine)
