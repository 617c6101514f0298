ckpt_test(weights SOURCES float_codec_test.cpp safetensors_test.cpp torch_format_test.cpp LINK ckpt_weights)

add_executable(weights_probe probe.cpp)
target_link_libraries(weights_probe PRIVATE ckpt_weights ckpt_hub)
