find_package(ZLIB REQUIRED)

ckpt_test(data
  SOURCES batching_test.cpp cache_test.cpp chat_test.cpp dataset_test.cpp formats_test.cpp mixture_test.cpp
  LINK ckpt_data ZLIB::ZLIB)

add_executable(print_chat_template print_chat_template.cpp)
target_link_libraries(print_chat_template PRIVATE ckpt_data)
