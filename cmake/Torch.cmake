# Defines ckpt_torch and ckpt_openmp. LibTorch's own CMake package is not used, because it fails on a CUDA build of
# LibTorch wherever the CUDA toolkit is missing.

set(CKPT_TORCH_DIR "$ENV{CKPT_TORCH_DIR}" CACHE PATH "A LibTorch 2.11 folder, or the torch folder of its Python wheel")

set(torch_lib ${CKPT_TORCH_DIR}/lib)
if(NOT EXISTS ${torch_lib}/libtorch_cpu.so)
  message(FATAL_ERROR "No LibTorch in '${CKPT_TORCH_DIR}'. Set CKPT_TORCH_DIR, or let scripts/run install one.")
endif()

# Our loops share LibTorch's OpenMP threads, so they link the runtime that it ships, if it ships one.
add_library(ckpt_openmp INTERFACE)
target_compile_options(ckpt_openmp INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-fopenmp>)
file(GLOB torch_openmp ${torch_lib}/libgomp*)
target_link_libraries(ckpt_openmp INTERFACE $<IF:$<BOOL:${torch_openmp}>,${torch_openmp},gomp>)

add_library(ckpt_torch INTERFACE)
target_include_directories(ckpt_torch SYSTEM INTERFACE ${CKPT_TORCH_DIR}/include)
target_link_libraries(ckpt_torch INTERFACE ${torch_lib}/libtorch_cpu.so ${torch_lib}/libc10.so ckpt_openmp)
# LibTorch finds its own dependencies when it loads; the linker need not open them.
target_link_options(ckpt_torch INTERFACE LINKER:--allow-shlib-undefined)

# Gives a target the precompiled ATen header, which the first such target builds.
function(ckpt_use_torch_header target)
  get_property(owner GLOBAL PROPERTY CKPT_TORCH_HEADER_OWNER)
  if(owner)
    target_precompile_headers(${target} REUSE_FROM ${owner})
  else()
    target_precompile_headers(${target} PRIVATE <ATen/ATen.h>)
    set_property(GLOBAL PROPERTY CKPT_TORCH_HEADER_OWNER ${target})
  endif()
endfunction()
