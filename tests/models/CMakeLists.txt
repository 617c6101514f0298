ckpt_test(models SOURCES shipped_architectures_test.cpp LINK ckpt_models ckpt_no_gpu)
target_compile_definitions(test_models PRIVATE CKPT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
