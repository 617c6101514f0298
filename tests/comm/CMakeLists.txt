ckpt_test(comm SOURCES launch_test.cpp protocol_test.cpp LINK ckpt_comm ckpt_no_gpu)
