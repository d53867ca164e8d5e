# The toolchain files are the one description of the boards. pyloader reads their unindented set,
# list(APPEND) and include commands, so those hold plain words.
list(APPEND PACKRT_BOARD_FLAGS -ffp-contract=off -ffunction-sections -fdata-sections)

find_program(PACKRT_BOARD_COMPILER ${CMAKE_C_COMPILER})
if(NOT PACKRT_BOARD_COMPILER)
  list(JOIN PACKRT_BOARD_PACKAGES " " packages)
  message(FATAL_ERROR "${PACKRT_BOARD} needs ${CMAKE_C_COMPILER}: apt-get install ${packages}")
endif()

get_filename_component(PACKRT_BOARD_DIR ${CMAKE_CURRENT_LIST_DIR}/../.. ABSOLUTE)
list(JOIN PACKRT_BOARD_FLAGS " " CMAKE_C_FLAGS_INIT)
list(JOIN PACKRT_BOARD_FLAGS " " CMAKE_CXX_FLAGS_INIT)
list(JOIN PACKRT_BOARD_LINK_FLAGS " " CMAKE_EXE_LINKER_FLAGS_INIT)
if(CMAKE_SYSTEM_NAME STREQUAL "Generic")
  string(APPEND CMAKE_EXE_LINKER_FLAGS_INIT
    " -L\"${PACKRT_BOARD_DIR}\" -T\"${PACKRT_BOARD_DIR}/${PACKRT_BOARD}.ld\"")
  set(CMAKE_CROSSCOMPILING_EMULATOR ${PACKRT_BOARD_EMULATOR} -serial null -kernel)
else()
  set(CMAKE_CROSSCOMPILING_EMULATOR ${PACKRT_BOARD_EMULATOR})
endif()
