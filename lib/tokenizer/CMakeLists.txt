pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

ckpt_library(tokenizer
  SOURCES added_tokens.cpp byte_level_bpe.cpp char_map.cpp definition.cpp prefix_trie.cpp sentencepiece_file.cpp
          tokenizer.cpp unicode.cpp unigram.cpp word_pattern.cpp
  PUBLIC ckpt_hub
  PRIVATE PkgConfig::PCRE2 PkgConfig::UTF8PROC)
target_include_directories(ckpt_tokenizer SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
