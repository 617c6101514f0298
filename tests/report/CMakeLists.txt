# The Python tests in this folder read what this program writes.
add_executable(report_driver driver.cpp)
target_link_libraries(report_driver PRIVATE ckpt_report)
target_compile_options(report_driver PRIVATE -O0)
