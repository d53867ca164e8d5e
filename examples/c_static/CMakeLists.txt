# cmake -S . -B build && cmake --build build && build/c_static
cmake_minimum_required(VERSION 3.21)
project(c_static LANGUAGES C)

# No files, shared libraries or threads: only what a microcontroller gets.
set(PACKRT_HOST OFF)
add_subdirectory(../.. packrt)

set(model ${CMAKE_CURRENT_SOURCE_DIR}/../digits/model)
foreach(file graph.json model.params)
  file(READ ${model}/${file} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${hex})
  file(WRITE ${PROJECT_BINARY_DIR}/${file}.inc ${bytes})
endforeach()

add_executable(c_static main.c ${model}/kernels.c)
target_include_directories(c_static PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(c_static PRIVATE packrt::packrt packrt::tvm_headers m)
