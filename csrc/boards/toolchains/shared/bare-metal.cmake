set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(PACKRT_BOARD_LINK_FLAGS -nostartfiles -Wl,--gc-sections)
list(APPEND PACKRT_BOARD_SOURCES bare_metal.c)
list(APPEND PACKRT_BOARD_EMULATOR
  -display none -monitor none -nic none -semihosting-config enable=on,target=native)
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)
