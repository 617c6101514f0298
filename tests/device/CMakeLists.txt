ckpt_test(device SOURCES arena_test.cpp cards_test.cpp LINK ckpt_no_gpu)
