# board.h for the board whose toolchain file is in use. Link each program to it directly.
list(TRANSFORM PACKRT_BOARD_SOURCES PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE sources)
add_library(packrt_board OBJECT ${sources})
add_library(packrt::board ALIAS packrt_board)
target_include_directories(packrt_board PUBLIC .)
target_compile_options(packrt_board PRIVATE ${packrt_warnings})
target_link_libraries(packrt_board PUBLIC m)
