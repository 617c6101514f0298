find_package(spdlog REQUIRED)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash>=0.8.0)

# spdlog stays private: it is built on another version of fmt than the one in LibTorch's headers.
ckpt_library(base
  SOURCES
    durable_file.cpp file_lock.cpp folder_lock.cpp hash.cpp host_resources.cpp json_file.cpp log.cpp process_setup.cpp
    scratch_file.cpp shared_folder.cpp shell_words.cpp staged_folder.cpp text.cpp unique_name.cpp visible_text.cpp
    whole_file.cpp
  PUBLIC nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE spdlog::spdlog PkgConfig::UTF8PROC PkgConfig::XXHASH)
