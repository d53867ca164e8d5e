#include "bare_metal.h"

#define UART(offset) PRT_REGISTER(0x40002000 + (offset))

enum {
  START_RX = 0x000,
  START_TX = 0x008,
  RECEIVED = 0x108,
  SENT = 0x11C,
  ENABLE = 0x500,
  RX_DATA = 0x518,
  TX_DATA = 0x51C
};

void prt_uart_init(void) {
  UART(ENABLE) = 4;
  UART(START_TX) = 1;
  UART(START_RX) = 1;
}

static void take_event(uint32_t event) {
  while (!UART(event)) {
  }
  UART(event) = 0;
}

uint8_t packrt_board_read_byte(void) {
  take_event(RECEIVED);
  return (uint8_t)UART(RX_DATA);
}

void packrt_board_write_byte(uint8_t byte) {
  UART(TX_DATA) = byte;
  take_event(SENT);
}
