ckpt_test(data SOURCES batching_test.cpp dataset_test.cpp LINK ckpt_data)
