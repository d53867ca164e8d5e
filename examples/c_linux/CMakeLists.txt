# cmake -S . -B build -DCMAKE_PREFIX_PATH=<where packrt is installed> && cmake --build build
# build/c_linux ../digits/model/graph.json ../digits/model/model.params build/libdigits.so
cmake_minimum_required(VERSION 3.21)
project(c_linux LANGUAGES C)

find_package(packrt REQUIRED)

add_executable(c_linux main.c)
target_link_libraries(c_linux PRIVATE packrt::packrt)

# A library that TVM built itself needs no such step.
add_library(digits MODULE ../digits/model/kernels.c)
target_link_libraries(digits PRIVATE packrt::tvm_headers m)
