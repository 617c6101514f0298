# LibTorch has Gloo's code but not its headers. Any version of those will do, since only c10d's own calls are used.
find_path(GLOO_INCLUDE_DIR gloo/context.h REQUIRED)

ckpt_library(comm
  SOURCES
    board.cpp channel.cpp collectives.cpp launch.cpp library_versions.cpp ranks.cpp rendezvous.cpp supervisor.cpp
    watchdog.cpp
  PUBLIC ckpt_device)
target_compile_definitions(ckpt_comm PRIVATE USE_C10D_GLOO)
target_include_directories(ckpt_comm SYSTEM PRIVATE ${GLOO_INCLUDE_DIR} ${CKPT_TORCH_DIR}/include/torch/csrc/api/include)
