# A firmware project that takes in an exported folder, named by -DEXPORTED=...
cmake_minimum_required(VERSION 3.16)
project(classifier C)

add_subdirectory(${EXPORTED} exported)

# Your own start-up code goes in place of the emulated board's.
list(TRANSFORM PACKRT_BOARD_SOURCES PREPEND ${PACKRT_BOARD_DIR}/ OUTPUT_VARIABLE board)
add_executable(classifier main.c ${board})
target_include_directories(classifier PRIVATE ${PACKRT_BOARD_DIR})
target_link_libraries(classifier PRIVATE models)
