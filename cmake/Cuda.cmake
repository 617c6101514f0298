# Defines CKPT_WITH_CUDA and, if that is on, ckpt_torch_cuda.

option(CKPT_CUDA "Build the GPU code if LibTorch has CUDA and an nvcc fits it" ON)
set(CKPT_NVCC "" CACHE STRING "The nvcc to try first")
# The architectures of the torch wheel from sm_80 up. A card runs the code of its major version with the nearest minor
# one below its own, and a card with no such code has the driver compile the PTX.
set(machine_code
  "arch=compute_80,code=[sm_80,compute_80]" arch=compute_86,code=sm_86 arch=compute_90a,code=sm_90a
  arch=compute_100,code=sm_100 arch=compute_120,code=sm_120)
set(CKPT_CUDA_CODE "${machine_code}" CACHE STRING "nvcc's -gencode values")

set(CKPT_WITH_CUDA OFF)
if(CKPT_CUDA)
  include(${CMAKE_CURRENT_LIST_DIR}/FindNvcc.cmake)
  if(fitting_nvcc)
    set(CKPT_WITH_CUDA ON)
  elseif(torch_cuda_major)
    message(WARNING "There is no nvcc of CUDA ${torch_cuda_major}, so this build cannot use a GPU. Name one with "
                    "CKPT_NVCC, let scripts/run install one, or set CKPT_CUDA=OFF.")
  endif()
endif()
message(STATUS "GPU code: ${CKPT_WITH_CUDA} ${fitting_nvcc}")
if(NOT CKPT_WITH_CUDA)
  return()
endif()

set(CMAKE_CUDA_COMPILER ${fitting_nvcc})
set(CMAKE_CUDA_ARCHITECTURES OFF)
# NVIDIA's wheels have lib where nvcc and CMake expect lib64.
cmake_path(GET fitting_nvcc PARENT_PATH nvcc_folder)
if(EXISTS ${nvcc_folder}/../lib/libcudart_static.a)
  string(APPEND CMAKE_CUDA_FLAGS_INIT " -L${nvcc_folder}/../lib")
endif()
enable_language(CUDA)
set(CMAKE_CUDA_FLAGS_RELEASE "-O2")
set(CMAKE_CUDA_STANDARD 17)  # CMake before 3.25.2 does not know that nvcc has C++20.
foreach(code IN LISTS CKPT_CUDA_CODE)
  string(APPEND CMAKE_CUDA_FLAGS " -gencode=${code}")
endforeach()

find_library(cudart cudart_static HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} NO_CACHE REQUIRED)
add_library(ckpt_torch_cuda INTERFACE)
target_include_directories(ckpt_torch_cuda SYSTEM INTERFACE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
# No symbol of libtorch_cuda is named, but loading it registers the GPU's ops.
target_link_libraries(ckpt_torch_cuda INTERFACE
  -Wl,--push-state,--no-as-needed ${torch_lib}/libtorch_cuda.so -Wl,--pop-state ${torch_lib}/libc10_cuda.so
  ${cudart} ${CMAKE_DL_LIBS} rt)
