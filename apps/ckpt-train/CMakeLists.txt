find_package(CLI11 REQUIRED)

# All but the GPU, so that the tests can link the same objects with the emulated one.
add_library(ckpt_commands OBJECT
  chat.cpp check.cpp doctor.cpp eval.cpp export.cpp generate.cpp init.cpp inspect.cpp launching.cpp main.cpp plan.cpp
  preview.cpp report.cpp)
target_link_libraries(ckpt_commands PUBLIC ckpt_init ckpt_train PRIVATE CLI11::CLI11)
target_compile_definitions(ckpt_commands PRIVATE CKPT_VERSION="${PROJECT_VERSION}")
target_compile_options(ckpt_commands PRIVATE -O1)  # Nothing here is hot, and CLI11 is slow to optimise.

add_executable(ckpt-train)
target_link_libraries(ckpt-train PRIVATE ckpt_commands ckpt_gpu)
