ckpt_library(kernel_check
  SOURCES cases.cpp flat_state.cpp kernel_check.cpp op_case.cpp
  PUBLIC ckpt_ops)
ckpt_use_torch_header(ckpt_kernel_check)
target_compile_options(ckpt_kernel_check PRIVATE -Og)  # Nothing here is hot. -O0 could not use the precompiled header.
