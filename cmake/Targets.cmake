# How this project's libraries and test programs are declared.

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

add_library(ckpt_options INTERFACE)
target_include_directories(ckpt_options INTERFACE ${PROJECT_SOURCE_DIR}/lib)
target_compile_options(ckpt_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-restrict>")

# The folders of lib whose headers those targets give to whatever links them.
function(ckpt_visible_folders result)
  set(folders)
  foreach(target IN LISTS ARGN)
    get_property(of_target GLOBAL PROPERTY CKPT_VISIBLE_THROUGH_${target})
    list(APPEND folders ${of_target})
  endforeach()
  list(REMOVE_DUPLICATES folders)
  set(${result} ${folders} PARENT_SCOPE)
endfunction()

# ckpt_library(NAME SOURCES ... [PUBLIC ...] [PRIVATE ...]) makes the static library ckpt_NAME. Its folder may include
# the headers of the libraries that it links, which must have been made before it.
function(ckpt_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(ckpt_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(ckpt_${name} PUBLIC ckpt_options ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})

  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/lib ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX REPLACE "/.*" "" folder ${folder})
  ckpt_visible_folders(public ${ARG_PUBLIC})
  ckpt_visible_folders(private ${ARG_PRIVATE})
  set_property(GLOBAL PROPERTY CKPT_VISIBLE_THROUGH_ckpt_${name} ${folder} ${public})
  set_property(GLOBAL APPEND PROPERTY CKPT_ALLOWED_IN_${folder} ${folder} ${public} ${private})
endfunction()

# Makes the build fail if one of those folders includes more than that. All share one include path, so the compiler
# would not notice.
function(ckpt_enforce_layers)
  set(layers "set(folders ${ARGN})\n")
  foreach(folder IN LISTS ARGN)
    get_property(allowed GLOBAL PROPERTY CKPT_ALLOWED_IN_${folder})
    string(APPEND layers "set(allowed_${folder} ${allowed})\n")
  endforeach()
  file(CONFIGURE OUTPUT layers.cmake CONTENT "${layers}")
  file(GLOB_RECURSE files lib/*.h lib/*.cpp lib/*.cuh lib/*.cu)
  set(script ${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake)
  add_custom_command(OUTPUT layers.checked
    COMMAND ${CMAKE_COMMAND} -DLIB=${PROJECT_SOURCE_DIR}/lib -DLAYERS=${PROJECT_BINARY_DIR}/layers.cmake -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch layers.checked
    DEPENDS ${files} ${script} ${PROJECT_BINARY_DIR}/layers.cmake
    COMMENT "Checking the layers")
  add_custom_target(ckpt_layers DEPENDS layers.checked)
  add_dependencies(ckpt_base ckpt_layers)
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
