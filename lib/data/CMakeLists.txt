find_package(ZLIB REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

ckpt_library(data
  SOURCES cell_splitter.cpp chat.cpp dataset.cpp file_hash.cpp file_patterns.cpp folded_name.cpp json_reader.cpp
          json_row.cpp load_report.cpp mixture.cpp order.cpp packing.cpp prompt.cpp row_encoder.cpp row_reader.cpp
          table_folder.cpp table_header.cpp table_reader.cpp text_file.cpp text_reader.cpp token_cache.cpp
          token_counter.cpp token_table.cpp tokenize_job.cpp
  PUBLIC ckpt_config ckpt_tokenizer
  PRIVATE ZLIB::ZLIB ${CSV_LIBRARY} PkgConfig::UTF8PROC)
target_include_directories(ckpt_data SYSTEM PRIVATE ${CSV_INCLUDE_DIR})
