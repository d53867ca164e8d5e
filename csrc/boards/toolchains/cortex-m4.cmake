set(PACKRT_BOARD cortex-m4)
set(PACKRT_BOARD_FLAGS -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16
  -DPACKRT_BOARD_MHZ=25 -DPACKRT_BOARD_UART=0x40004000)
set(PACKRT_BOARD_SOURCES uart_cmsdk.c)
set(PACKRT_BOARD_EMULATOR qemu-system-arm -M mps2-an386)
include(${CMAKE_CURRENT_LIST_DIR}/shared/cortex-m.cmake)
