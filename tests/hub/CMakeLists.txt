ckpt_test(hub SOURCES mock_server.cpp model_folder_test.cpp LINK ckpt_hub)
