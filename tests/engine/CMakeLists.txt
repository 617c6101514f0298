add_library(ckpt_tiny_run OBJECT tiny_run.cpp)
target_link_libraries(ckpt_tiny_run PUBLIC ckpt_engine ckpt_objectives ckpt_optim ckpt_test_support)
target_compile_options(ckpt_tiny_run PRIVATE -O0)

ckpt_test(engine SOURCES block_interface_test.cpp engine_test.cpp legendre_test.cpp LINK ckpt_no_gpu ckpt_tiny_run)
