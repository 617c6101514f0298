pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
# Not through pkg-config, whose flags also link the library's trainer.
find_path(SENTENCEPIECE_INCLUDE_DIR sentencepiece_processor.h REQUIRED)
find_library(SENTENCEPIECE_LIBRARY sentencepiece REQUIRED)

ckpt_library(tokenizer
  SOURCES added_tokens.cpp bert_characters.cpp bpe.cpp char_map.cpp class_steps.cpp class_vocabularies.cpp classes.cpp
          decoders.cpp definition.cpp direct_pipelines.cpp languages.cpp normalizers.cpp pre_tokenizers.cpp
          prefix_trie.cpp saved_files.cpp saved_pipeline.cpp saved_settings.cpp sentencepiece_bpe.cpp
          sentencepiece_file.cpp step_table.cpp tekken_file.cpp tokenizer.cpp tokenizer_files.cpp unicode.cpp
          unigram.cpp vocabulary_files.cpp word_pattern.cpp word_piece.cpp
  PUBLIC ckpt_hub
  PRIVATE OpenSSL::Crypto PkgConfig::PCRE2 PkgConfig::UTF8PROC ${SENTENCEPIECE_LIBRARY})
target_include_directories(ckpt_tokenizer SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${SENTENCEPIECE_INCLUDE_DIR})
