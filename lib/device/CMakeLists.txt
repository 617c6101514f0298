ckpt_library(device
  SOURCES
    arena.cpp backend.cpp counting_allocator.cpp disk_tier.cpp host_memory.cpp rehearsal.cpp spin_throttle.cpp
    threads.cpp torch_error.cpp gpu/cards.cpp gpu/driver.cpp
  PUBLIC ckpt_base ckpt_torch
  PRIVATE ${CMAKE_DL_LIBS})
ckpt_use_torch_header(ckpt_device)
