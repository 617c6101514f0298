ckpt_library(config
  SOURCES data_types.cpp keys.cpp load.cpp memory_types.cpp schema.cpp settings.cpp spelling.cpp value_types.cpp
  PUBLIC ckpt_base)
