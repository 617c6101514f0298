find_package(spdlog REQUIRED)

# spdlog stays private: it is built on another version of fmt than the one in LibTorch's headers.
ckpt_library(base
  SOURCES json_file.cpp log.cpp text.cpp
  PUBLIC nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE spdlog::spdlog)
