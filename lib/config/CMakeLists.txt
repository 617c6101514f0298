ckpt_library(config
  SOURCES keys.cpp load.cpp memory_types.cpp settings.cpp spelling.cpp value_types.cpp
  PUBLIC ckpt_base)
