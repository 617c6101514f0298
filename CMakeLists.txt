cmake_minimum_required(VERSION 3.22)
project(ckpt-train VERSION 0.1.0 LANGUAGES CXX)

option(CKPT_BUILD_TESTS "Build the unit tests" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(SKBUILD)
  # A wheel is built with the torch, pyarrow and nvcc that pip has installed for the build.
  find_package(Python REQUIRED COMPONENTS Interpreter)
  function(ckpt_find_python_package package variable)
    execute_process(
      COMMAND ${Python_EXECUTABLE} -c "from importlib.util import find_spec; print(find_spec('${package}').origin)"
      OUTPUT_VARIABLE module COMMAND_ERROR_IS_FATAL ANY)
    cmake_path(GET module PARENT_PATH folder)
    set(${variable} ${folder} CACHE PATH "The ${package} folder of the wheel's build environment" FORCE)
  endfunction()
  ckpt_find_python_package(torch CKPT_TORCH_DIR)
  if(Python_VERSION VERSION_GREATER_EQUAL 3.11)
    ckpt_find_python_package(pyarrow CKPT_ARROW_DIR)
  else()
    set(CKPT_ARROW OFF CACHE BOOL "pyarrow 27 needs Python 3.11" FORCE)
  endif()
endif()

include(cmake/Targets.cmake)
include(cmake/Torch.cmake)
include(cmake/Cuda.cmake)
include(cmake/Arrow.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

# From the lowest layer up.
set(CKPT_FOLDERS
  base jinja config hub tokenizer data init weights device ops kernel_check models objectives comm engine optim metrics
  generate step plan checkpoint report export source eval load train)
foreach(folder IN LISTS CKPT_FOLDERS)
  add_subdirectory(lib/${folder})
endforeach()
ckpt_enforce_layers(${CKPT_FOLDERS})

add_subdirectory(apps/ckpt-train)
include(cmake/Install.cmake)

if(CKPT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
