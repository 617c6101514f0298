# Defines CKPT_WITH_CUDA and, if that is on, ckpt_torch_cuda.

if(DEFINED ENV{CKPT_CUDA})
  set(CKPT_CUDA $ENV{CKPT_CUDA} CACHE BOOL "")
endif()
option(CKPT_CUDA "Build the GPU code if LibTorch has CUDA and an nvcc fits it" ON)
set(CKPT_NVCC "" CACHE STRING "The nvcc to try first")
# The architectures of the torch wheel from sm_80 up. A card runs the code of its major version with the nearest minor
# one below its own, and a card with no such code has the driver compile the PTX.
set(machine_code
  "arch=compute_80,code=[sm_80,compute_80]" arch=compute_86,code=sm_86 arch=compute_90a,code=sm_90a
  arch=compute_100,code=sm_100 arch=compute_120,code=sm_120)
# A build folder may still hold a shorter list that was once the default, and that nobody chose.
if(CKPT_CUDA_CODE STREQUAL "arch=compute_80,code=[sm_80,compute_80];arch=compute_90a,code=sm_90a")
  unset(CKPT_CUDA_CODE CACHE)
endif()
set(CKPT_CUDA_CODE "${machine_code}" CACHE STRING "nvcc's -gencode values")

set(CKPT_WITH_CUDA OFF)
if(NOT CKPT_CUDA)
  return()
endif()
include(${CMAKE_CURRENT_LIST_DIR}/FindNvcc.cmake)

# An nvcc refuses a host compiler or a C library that is newer than it knows.
set(probe ${PROJECT_BINARY_DIR}/CMakeFiles/nvcc_probe)
file(CONFIGURE OUTPUT ${probe}.cu CONTENT "#include <cmath>\n")
set(host_compiler $ENV{CUDAHOSTCXX} ${CMAKE_CUDA_HOST_COMPILER})
list(TRANSFORM host_compiler PREPEND -ccbin=)
set(obstacle "There is no nvcc of CUDA ${torch_cuda_major}.")
foreach(candidate IN LISTS nvcc_candidates)
  execute_process(COMMAND ${candidate} ${host_compiler} -ptx ${probe}.cu -o ${probe}.ptx
    RESULT_VARIABLE status ERROR_VARIABLE complaint)
  if(status EQUAL 0)
    set(CKPT_WITH_CUDA ON)
    set(nvcc ${candidate})
    break()
  endif()
  set(obstacle "${candidate} does not work on this system:\n${complaint}")
endforeach()
message(STATUS "GPU code: ${CKPT_WITH_CUDA} ${nvcc}")
if(NOT CKPT_WITH_CUDA)
  if(torch_cuda_major)
    message(WARNING "${obstacle}\nThis build cannot use a GPU. Install the newest toolkit of CUDA ${torch_cuda_major}, "
                    "and name its nvcc in CKPT_NVCC; or set CKPT_CUDA=OFF to do without.")
    unset(CKPT_NVCC CACHE)  # The scripts then configure again, and so notice when the obstacle has gone.
  endif()
  return()
endif()

# CMake would otherwise go on with the compiler that it recorded for this build folder.
if(NOT nvcc STREQUAL "${CKPT_NVCC_IN_USE}")
  file(REMOVE ${CMAKE_PLATFORM_INFO_DIR}/CMakeCUDACompiler.cmake)
  unset(CMAKE_CUDA_COMPILER CACHE)
  set(CKPT_NVCC_IN_USE ${nvcc} CACHE INTERNAL "")
endif()
set(CMAKE_CUDA_COMPILER ${nvcc})
set(CMAKE_CUDA_ARCHITECTURES OFF)
# NVIDIA's wheels have lib where nvcc and CMake expect lib64.
cmake_path(GET nvcc PARENT_PATH nvcc_folder)
if(EXISTS ${nvcc_folder}/../lib/libcudart_static.a)
  set(CMAKE_CUDA_FLAGS "$ENV{CUDAFLAGS}" CACHE STRING "Flags for nvcc")
  string(APPEND CMAKE_CUDA_FLAGS " -L${nvcc_folder}/../lib")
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
