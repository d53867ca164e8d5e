#include "bare_metal.h"

#define UART(offset) PRT_REGISTER(PACKRT_BOARD_UART + (offset))

enum { DATA = 0x00, STATE = 0x04, CONTROL = 0x08, DIVIDER = 0x10 };
enum { TX = 1, RX = 2 };

void prt_uart_init(void) {
  UART(DIVIDER) = 16;
  UART(CONTROL) = TX | RX;
  // QEMU offers waiting input only after a read.
  if (!(UART(STATE) & RX)) (void)UART(DATA);
}

uint8_t packrt_board_read_byte(void) {
  while (!(UART(STATE) & RX)) {
  }
  return (uint8_t)UART(DATA);
}

void packrt_board_write_byte(uint8_t byte) {
  while (UART(STATE) & TX) {
  }
  UART(DATA) = byte;
}
