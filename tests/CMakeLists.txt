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

# One program for all that needs a GPU. Its own main reports a skip where there is none.
ckpt_test(ops_gpu SOURCES support/gpu_main.cpp ops/gpu_test.cpp engine/gpu_test.cpp
  LINK ckpt_gpu ckpt_op_cases ckpt_tiny_run)
set_tests_properties(ops_gpu PROPERTIES SKIP_RETURN_CODE 77)

# Shims that the tests preload into the binary.
foreach(shim IN ITEMS broken_flock many_cores slow_disk)
  add_library(${shim} MODULE e2e/${shim}.cpp)
  set_target_properties(${shim} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()
