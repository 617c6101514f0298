ckpt_test(checkpoint
  SOURCES commit_test.cpp export_test.cpp file_faults.cpp format_test.cpp
  LINK ckpt_checkpoint)
target_compile_definitions(test_checkpoint PRIVATE CKPT_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

# Sends the libraries' system calls through file_faults.cpp, in this program only.
target_link_options(test_checkpoint PRIVATE
  "LINKER:--wrap=open,--wrap=write,--wrap=fsync,--wrap=close,--wrap=rename,--wrap=mkdir")
