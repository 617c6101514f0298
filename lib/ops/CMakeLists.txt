# The kernels are free of Torch, which keeps them quick to compile.
ckpt_library(kernels
  SOURCES
    cpu/adamw.cpp cpu/arena.cpp cpu/cached_attention.cpp cpu/cross_entropy.cpp cpu/dropout.cpp cpu/spin_throttle.cpp
    cpu/thin_product.cpp
  PUBLIC ckpt_openmp)
target_compile_options(ckpt_kernels PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-O3;-fno-math-errno;-fno-trapping-math>")
if(CKPT_WITH_CUDA)
  target_sources(ckpt_kernels PRIVATE
    cuda/activation.cu cuda/adamw.cu cuda/attention.cu cuda/cached_attention.cu cuda/column_sum.cu
    cuda/cross_entropy.cu cuda/dropout.cu cuda/embedding.cu cuda/norm.cu cuda/rotary.cu)
endif()

ckpt_library(ops
  SOURCES
    activation.cpp adamw.cpp attention.cpp counting_allocator.cpp cpu_speed.cpp cross_entropy.cpp device.cpp
    dropout.cpp embedding.cpp host_memory.cpp linear.cpp low_rank.cpp matmul.cpp norm.cpp rehearsal.cpp rotary.cpp
    tape.cpp torch_error.cpp
    twin/attention.cpp twin/elementwise.cpp twin/norm.cpp twin/vocabulary.cpp
  PUBLIC ckpt_base ckpt_kernels ckpt_torch)
ckpt_use_torch_header(ckpt_ops)
