# Defines ckpt_torch, ckpt_openmp and CKPT_WITH_CUDA. LibTorch's own CMake package is not used, because it fails on a
# CUDA build of LibTorch wherever the CUDA toolkit is missing.

set(CKPT_TORCH_DIR "$ENV{CKPT_TORCH_DIR}" CACHE PATH "A LibTorch 2.11 folder, or the torch folder of its Python wheel")
set(CKPT_CUDA_CODE "arch=compute_80,code=[sm_80,compute_80];arch=compute_90a,code=sm_90a"
  CACHE STRING "nvcc's -gencode values. Cards after Hopper run the PTX.")
option(CKPT_CUDA "Build the GPU code if nvcc and a CUDA LibTorch are there" ON)

set(torch_lib ${CKPT_TORCH_DIR}/lib)
if(NOT EXISTS ${torch_lib}/libtorch_cpu.so)
  message(FATAL_ERROR "No LibTorch in '${CKPT_TORCH_DIR}'. Set CKPT_TORCH_DIR, or let scripts/run install one.")
endif()

set(CKPT_WITH_CUDA OFF)
if(CKPT_CUDA AND EXISTS ${torch_lib}/libtorch_cuda.so)
  find_program(CMAKE_CUDA_COMPILER nvcc PATHS /usr/local/cuda/bin)
  if(CMAKE_CUDA_COMPILER)
    set(CKPT_WITH_CUDA ON)
  endif()
endif()
message(STATUS "GPU code: ${CKPT_WITH_CUDA}")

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

if(CKPT_WITH_CUDA)
  set(CMAKE_CUDA_ARCHITECTURES OFF)
  enable_language(CUDA)
  set(CMAKE_CUDA_FLAGS_RELEASE "-O2")
  set(CMAKE_CUDA_STANDARD 17)  # CMake before 3.25.2 does not know that nvcc has C++20.
  foreach(code IN LISTS CKPT_CUDA_CODE)
    string(APPEND CMAKE_CUDA_FLAGS " -gencode=${code}")
  endforeach()

  add_library(ckpt_torch_cuda INTERFACE)
  target_compile_definitions(ckpt_torch_cuda INTERFACE CKPT_WITH_CUDA)
  target_include_directories(ckpt_torch_cuda SYSTEM INTERFACE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  # No symbol of libtorch_cuda is named, but loading it registers the GPU's ops.
  target_link_libraries(ckpt_torch_cuda INTERFACE
    -Wl,--push-state,--no-as-needed ${torch_lib}/libtorch_cuda.so -Wl,--pop-state ${torch_lib}/libc10_cuda.so)
  find_library(cudart cudart_static HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} NO_CACHE REQUIRED)
  target_link_libraries(ckpt_torch_cuda INTERFACE ${cudart} ${CMAKE_DL_LIBS} rt)
endif()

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
