# How this project's libraries and test programs are declared.

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

add_library(ckpt_options INTERFACE)
target_include_directories(ckpt_options INTERFACE ${PROJECT_SOURCE_DIR}/lib)
target_compile_options(ckpt_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-restrict>")

# ckpt_library(FOLDER SOURCES ... [PUBLIC ...] [PRIVATE ...]) makes the static library ckpt_FOLDER.
function(ckpt_library folder)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(ckpt_${folder} STATIC ${ARG_SOURCES})
  target_link_libraries(ckpt_${folder} PUBLIC ckpt_options ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# ckpt_test(NAME SOURCES ... LINK ...) makes the Catch2 program test_NAME and the CTest entry NAME.
function(ckpt_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(test_${name} ${ARG_SOURCES})
  target_link_libraries(test_${name} PRIVATE ckpt_test_support ${ARG_LINK})
  # Catch2's macros are slow to optimise, and the code under test is in the libraries.
  target_compile_options(test_${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()
