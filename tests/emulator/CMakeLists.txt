# The kernels' own sources, compiled for the host. Each gets a .cpp file that includes it.
foreach(kernel IN LISTS CKPT_KERNEL_SOURCES)
  cmake_path(GET kernel STEM name)
  file(CONFIGURE OUTPUT ${name}.cu.cpp CONTENT "#include \"ops/cuda/${name}.cu\"\n")
  list(APPEND kernel_wrappers ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu.cpp)
endforeach()

# emulated_card(NAME [EXCLUDE_FROM_ALL]) makes the part that needs no Torch: the kernels and what they run on.
function(emulated_card name)
  add_library(${name} OBJECT ${ARGN}
    async_copies.cpp card.cpp fiber.cpp grid.cpp guarded_memory.cpp instructions.cpp mma.cpp runtime.cpp stream.cpp
    wgmma.cpp ${kernel_wrappers})
  target_include_directories(${name} PRIVATE include ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ckpt_options)
  target_compile_options(${name} PRIVATE -fno-strict-aliasing -fopenmp-simd -Wno-unknown-pragmas -Wno-sign-compare)
  target_link_options(${name} INTERFACE -T ${CMAKE_CURRENT_SOURCE_DIR}/static_shared.ld)
endfunction()

set_source_files_properties(mma.cpp wgmma.cpp PROPERTIES COMPILE_OPTIONS -O3)
emulated_card(ckpt_emulated_card)
emulated_card(ckpt_sanitized_card EXCLUDE_FROM_ALL)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
target_compile_options(ckpt_sanitized_card PRIVATE ${sanitizers} -g -O1)
target_link_options(ckpt_sanitized_card INTERFACE ${sanitizers})

# The implementation of device/gpu/runtime.h. A program links it with one of the two cards.
add_library(ckpt_emulated_gpu OBJECT aten_device.cpp aten_ops.cpp device_memory.cpp exchanges.cpp gpu_runtime.cpp)
target_include_directories(ckpt_emulated_gpu PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(ckpt_emulated_gpu SYSTEM PRIVATE ${CKPT_TORCH_DIR}/include/torch/csrc/api/include)
target_link_libraries(ckpt_emulated_gpu PUBLIC ckpt_comm)
target_compile_options(ckpt_emulated_gpu PRIVATE -Og)
ckpt_use_torch_header(ckpt_emulated_gpu)

add_executable(ckpt-train-emulated)
target_link_libraries(ckpt-train-emulated PRIVATE ckpt_commands ckpt_emulated_card ckpt_emulated_gpu)

set(gpu_cases ckpt_emulated_gpu ckpt_gpu_cases ckpt_op_cases ckpt_tiny_run)
add_executable(test_ops_emulated)
target_link_libraries(test_ops_emulated PRIVATE ckpt_emulated_card ${gpu_cases})
add_executable(test_ops_sanitized EXCLUDE_FROM_ALL)
target_link_libraries(test_ops_sanitized PRIVATE ckpt_sanitized_card ${gpu_cases})

# On Hopper the cases run both kinds of attention kernel. A consumer card has the least shared memory.
add_test(NAME ops_emulated_early COMMAND test_ops_emulated)
set_tests_properties(ops_emulated_early PROPERTIES ENVIRONMENT "CKPT_EMULATED_CARDS=90a;CKPT_EMULATED_SCHEDULE=early")
add_test(NAME ops_emulated_late COMMAND test_ops_emulated)
set_tests_properties(ops_emulated_late PROPERTIES ENVIRONMENT "CKPT_EMULATED_CARDS=90a;CKPT_EMULATED_SCHEDULE=late")
add_test(NAME ops_emulated_sm_86 COMMAND test_ops_emulated [shared_memory])
set_tests_properties(ops_emulated_sm_86 PROPERTIES ENVIRONMENT CKPT_EMULATED_CARDS=86)
