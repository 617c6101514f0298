add_library(ckpt_file_faults OBJECT file_faults.cpp)
target_link_libraries(ckpt_file_faults PUBLIC ckpt_test_support)
# Sends the libraries' system calls through file_faults.cpp, in test programs only.
target_link_options(ckpt_file_faults INTERFACE
  "LINKER:--wrap=open,--wrap=write,--wrap=fsync,--wrap=close,--wrap=rename,--wrap=mkdir")

ckpt_test(checkpoint SOURCES commit_test.cpp export_test.cpp format_test.cpp LINK ckpt_export ckpt_file_faults)
target_compile_definitions(test_checkpoint PRIVATE CKPT_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
