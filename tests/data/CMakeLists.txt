find_package(ZLIB REQUIRED)

ckpt_test(data
  SOURCES batching_test.cpp cache_repair_test.cpp cache_test.cpp chat_test.cpp dataset_test.cpp formats_test.cpp
          forms_test.cpp mixture_test.cpp preference_test.cpp report_test.cpp selection_test.cpp template_test.cpp
  LINK ckpt_data ZLIB::ZLIB)

add_executable(data_driver driver.cpp)
target_link_libraries(data_driver PRIVATE ckpt_data)
target_compile_options(data_driver PRIVATE -O0)
