ckpt_test(weights SOURCES float_codec_test.cpp safetensors_test.cpp LINK ckpt_weights)
