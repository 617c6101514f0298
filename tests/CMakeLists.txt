find_package(Catch2 REQUIRED)

add_library(ckpt_test_support STATIC support/main.cpp support/scratch_folder.cpp)
target_include_directories(ckpt_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(ckpt_test_support PUBLIC ckpt_base Catch2::Catch2)
target_compile_options(ckpt_test_support PRIVATE -O0)

foreach(folder IN LISTS CKPT_FOLDERS ITEMS readers)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

# All cases that need a GPU, with a main that reports a skip where there is none. The emulated GPU runs them too.
add_library(ckpt_gpu_cases OBJECT support/gpu_main.cpp ops/gpu_test.cpp engine/gpu_test.cpp)
target_link_libraries(ckpt_gpu_cases PUBLIC ckpt_op_cases ckpt_tiny_run)
target_compile_options(ckpt_gpu_cases PRIVATE -O0)
if(CKPT_WITH_CUDA)
  ckpt_test(ops_gpu SOURCES support/cuda_host_waits.cpp LINK ckpt_gpu ckpt_gpu_cases ckpt_op_cases ckpt_tiny_run)
  set_tests_properties(ops_gpu PROPERTIES SKIP_RETURN_CODE 77)
endif()
add_subdirectory(emulator)

# The trainer as a build without CUDA links it.
add_executable(ckpt-train-cpu)
target_link_libraries(ckpt-train-cpu PRIVATE ckpt_commands ckpt_no_gpu)

# Shims that the tests preload into the binary.
foreach(shim IN ITEMS broken_flock failing_disk many_cores slow_disk)
  add_library(${shim} MODULE e2e/${shim}.cpp)
  set_target_properties(${shim} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()

# A stand-in for NVIDIA's driver, which tests put on the library path.
add_library(fake_driver MODULE e2e/fake_driver.cpp)
set_target_properties(fake_driver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fake_driver)
