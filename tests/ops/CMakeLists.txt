add_library(ckpt_op_cases OBJECT op_cases.cpp op_checks.cpp)
target_link_libraries(ckpt_op_cases PUBLIC ckpt_kernel_check ckpt_test_support)
target_compile_options(ckpt_op_cases PRIVATE -O0)

ckpt_test(ops SOURCES cpu_attention_test.cpp cpu_test.cpp LINK ckpt_no_gpu ckpt_op_cases)
