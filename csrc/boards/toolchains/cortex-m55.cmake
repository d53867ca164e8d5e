set(PACKRT_BOARD cortex-m55)
set(PACKRT_BOARD_FLAGS -mcpu=cortex-m55 -mthumb -mfloat-abi=hard
  -DPACKRT_BOARD_MHZ=32 -DPACKRT_BOARD_UART=0x49303000)
set(PACKRT_BOARD_SOURCES uart_cmsdk.c)
set(PACKRT_BOARD_EMULATOR qemu-system-arm -M mps3-an547)
include(${CMAKE_CURRENT_LIST_DIR}/shared/cortex-m.cmake)
