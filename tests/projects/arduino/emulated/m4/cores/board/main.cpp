#include "Arduino.h"
#include "board.h"

HardwareSerial Serial;

void HardwareSerial::begin(unsigned long) { packrt_board_init(); }

void HardwareSerial::println(const char *text) {
  while (*text) packrt_board_write_byte(static_cast<uint8_t>(*text++));
  packrt_board_write_byte('\n');
}

// From 0 to 999, as three digits.
void HardwareSerial::println(int number) {
  const char text[] = {static_cast<char>('0' + number / 100),
                       static_cast<char>('0' + number / 10 % 10),
                       static_cast<char>('0' + number % 10), 0};
  println(text);
}

// One turn of the loop, so that the emulator ends.
int main() {
  setup();
  loop();
  return 0;
}
