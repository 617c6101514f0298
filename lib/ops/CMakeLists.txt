# The kernels are free of Torch, which keeps them quick to compile.
ckpt_library(kernels
  SOURCES
    cpu/activation.cpp cpu/adamw.cpp cpu/cached_attention.cpp cpu/cross_entropy.cpp cpu/dropout.cpp cpu/nf4.cpp
    cpu/norm.cpp cpu/rotary.cpp cpu/thin_product.cpp cpu/tile_product.cpp
    cpu/attention/backward.cpp cpu/attention/forward.cpp cpu/attention/scores.cpp cpu/attention/tiles.cpp
  PUBLIC ckpt_openmp)
target_compile_options(ckpt_kernels PRIVATE -O3 -fno-math-errno -fno-trapping-math)

ckpt_library(ops
  SOURCES
    activation.cpp adamw.cpp attention.cpp causal_convolution.cpp columns.cpp cpu_speed.cpp cross_entropy.cpp
    dropout.cpp embedding.cpp flat_gradients.cpp fp8.cpp fp8_linear.cpp kernel_log.cpp linear.cpp
    low_rank.cpp matmul.cpp nf4.cpp norm.cpp projection.cpp rotary.cpp tape.cpp token_tiles.cpp
    delta_rule/chunk_order.cpp delta_rule/chunks.cpp delta_rule/delta_rule.cpp
    cpu_attention.cpp twin/attention.cpp twin/elementwise.cpp twin/norm.cpp twin/vocabulary.cpp
  PUBLIC ckpt_device ckpt_kernels)
ckpt_use_torch_header(ckpt_ops)

# Every program that uses ckpt_ops also links one implementation of device/gpu/runtime.h and of the kernels'
# launches. ckpt_gpu is this build's.
add_library(ckpt_no_gpu OBJECT cuda/absent.cpp)
target_link_libraries(ckpt_no_gpu PUBLIC ckpt_ops)
set(kernel_sources
  activation adamw attention cached_attention column_sum cross_entropy dropout embedding fp8
  general_attention nf4 norm rotary)
list(TRANSFORM kernel_sources REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/cuda/\\0.cu")
set(CKPT_KERNEL_SOURCES ${kernel_sources} PARENT_SCOPE)
if(CKPT_WITH_CUDA)
  add_library(ckpt_cuda_kernels OBJECT ${kernel_sources} cuda/machine_code.cu)
  target_link_libraries(ckpt_cuda_kernels PRIVATE ckpt_options)
  # Ada's cards run the sm_86 code of all else, which has no instruction for rounding to fp8.
  set_source_files_properties(cuda/fp8.cu PROPERTIES COMPILE_OPTIONS -gencode=arch=compute_89,code=sm_89)
  if(CKPT_BUILD_TESTS)  # Of launch bounds that an architecture cannot meet, ptxas only warns.
    target_compile_options(ckpt_cuda_kernels PRIVATE -Xptxas=--warning-as-error)
  endif()
  add_library(ckpt_gpu OBJECT ../device/gpu/cuda.cpp ../device/gpu/nccl.cpp)
  target_link_libraries(ckpt_gpu PUBLIC ckpt_ops ckpt_cuda_kernels $<TARGET_OBJECTS:ckpt_cuda_kernels> ckpt_torch_cuda)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CKPT_TORCH_DIR}/../nvidia/nccl/include REQUIRED)
  target_compile_definitions(ckpt_gpu PRIVATE USE_C10D_NCCL)
  target_include_directories(ckpt_gpu SYSTEM PRIVATE
    ${NCCL_INCLUDE_DIR} ${CKPT_TORCH_DIR}/include/torch/csrc/api/include)
  target_compile_options(ckpt_gpu PRIVATE -O0)  # A few calls, under headers that are slow to optimise.
else()
  add_library(ckpt_gpu ALIAS ckpt_no_gpu)
endif()
