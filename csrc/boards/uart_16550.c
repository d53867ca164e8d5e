#include "bare_metal.h"

#define UART(offset) (*(volatile uint8_t *)(0x10000000 + (offset)))

enum { DATA = 0, STATUS = 5 };
enum { RECEIVED = 0x01, CAN_SEND = 0x20 };

// The emulated UART works from reset.
void prt_uart_init(void) {}

uint8_t packrt_board_read_byte(void) {
  while (!(UART(STATUS) & RECEIVED)) {
  }
  return UART(DATA);
}

void packrt_board_write_byte(uint8_t byte) {
  while (!(UART(STATUS) & CAN_SEND)) {
  }
  UART(DATA) = byte;
}
