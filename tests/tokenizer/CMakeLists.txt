pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

ckpt_test(tokenizer SOURCES tokenizer_test.cpp LINK ckpt_tokenizer PkgConfig::UTF8PROC)
target_include_directories(test_tokenizer SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

add_executable(tokenizer_probe probe.cpp)
target_link_libraries(tokenizer_probe PRIVATE ckpt_tokenizer nlohmann_json::nlohmann_json ${SENTENCEPIECE_LIBRARY})
target_include_directories(tokenizer_probe SYSTEM PRIVATE ${SENTENCEPIECE_INCLUDE_DIR})
target_compile_options(tokenizer_probe PRIVATE -O0)
