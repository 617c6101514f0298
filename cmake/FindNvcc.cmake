# Finds an nvcc of the major version of CUDA that the LibTorch in CKPT_TORCH_DIR uses. Sets `torch_cuda_major`, which is
# empty for a LibTorch without CUDA, and `nvcc_candidates`, best first. Nothing is remembered, so an nvcc that is
# installed later is found. As a script (cmake -P) it prints the version and the first candidate.

cmake_minimum_required(VERSION 3.22)

set(torch_cuda_major "")
set(nvcc_candidates "")
if(EXISTS ${CKPT_TORCH_DIR}/lib/libc10_cuda.so)
  file(STRINGS ${CKPT_TORCH_DIR}/lib/libc10_cuda.so runtime REGEX "^libcudart.*\\.so\\.[0-9]+$" LIMIT_COUNT 1)
  string(REGEX MATCH "[0-9]+$" torch_cuda_major "${runtime}")
endif()

if(torch_cuda_major)
  find_program(nvcc_on_path nvcc NO_CACHE)
  # The last is where NVIDIA's wheels put it, beside the torch wheel.
  foreach(candidate IN ITEMS ${CKPT_NVCC} $ENV{CKPT_NVCC} ${CMAKE_CUDA_COMPILER} $ENV{CUDACXX} ${nvcc_on_path}
                             /usr/local/cuda/bin/nvcc ${CKPT_TORCH_DIR}/../nvidia/cu${torch_cuda_major}/bin/nvcc)
    execute_process(COMMAND ${candidate} --version OUTPUT_VARIABLE version ERROR_QUIET)
    if(version MATCHES "release ${torch_cuda_major}\\.")
      cmake_path(NORMAL_PATH candidate)
      list(APPEND nvcc_candidates ${candidate})
    elseif(version MATCHES "release ([0-9.]+)" AND NOT CMAKE_SCRIPT_MODE_FILE)
      message(STATUS "Not using ${candidate}: it is of CUDA ${CMAKE_MATCH_1}, and LibTorch of ${torch_cuda_major}")
    endif()
  endforeach()
endif()

if(CMAKE_SCRIPT_MODE_FILE)
  list(POP_FRONT nvcc_candidates first)
  execute_process(COMMAND ${CMAKE_COMMAND} -E echo "${torch_cuda_major} ${first}")
endif()
