find_package(CLI11 REQUIRED)

add_executable(ckpt-train
  chat.cpp check.cpp eval.cpp export.cpp generate.cpp init.cpp inspect.cpp launching.cpp main.cpp plan.cpp
  preview.cpp report.cpp)
target_link_libraries(ckpt-train PRIVATE ckpt_gpu ckpt_init ckpt_train CLI11::CLI11)
target_compile_definitions(ckpt-train PRIVATE CKPT_VERSION="${PROJECT_VERSION}")
target_compile_options(ckpt-train PRIVATE -O1)  # Nothing here is hot, and CLI11 is slow to optimise.
