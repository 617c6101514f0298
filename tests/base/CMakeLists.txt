ckpt_test(base SOURCES files_test.cpp host_resources_test.cpp scratch_file_test.cpp values_test.cpp LINK ckpt_base)
