ckpt_test(crash SOURCES crash_test.cpp simulated_disk.cpp LINK ckpt_file_faults ckpt_no_gpu ckpt_train)
