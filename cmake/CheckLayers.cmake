# Run with -P. Fails if a file in a folder of LIB includes a header of a folder that its library does not link.
#
#   LIB      the folder that holds the libraries
#   LAYERS   a CMake file that sets `folders`, and for each of them `allowed_FOLDER`

cmake_minimum_required(VERSION 3.22)
include(${LAYERS})

foreach(folder IN LISTS folders)
  file(GLOB_RECURSE files ${LIB}/${folder}/*.h ${LIB}/${folder}/*.cpp ${LIB}/${folder}/*.cuh ${LIB}/${folder}/*.cu)
  foreach(file IN LISTS files)
    file(STRINGS ${file} includes REGEX "^#include \"[^\"/]+/")
    foreach(line IN LISTS includes)
      string(REGEX REPLACE "^#include \"([^/]+)/.*" "\\1" included "${line}")
      if(NOT included IN_LIST allowed_${folder})
        message(SEND_ERROR "${file} has ${line}, but ${folder} does not link ${included}. Move the code, or if "
                           "${included} is the lower layer, link it in ${LIB}/${folder}/CMakeLists.txt.")
      endif()
    endforeach()
  endforeach()
endforeach()
