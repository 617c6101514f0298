ckpt_test(tokenizer SOURCES tokenizer_test.cpp LINK ckpt_tokenizer)
target_include_directories(test_tokenizer SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
