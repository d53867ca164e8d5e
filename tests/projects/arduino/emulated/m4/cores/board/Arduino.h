// As much of Arduino's core as an exported example uses.
#ifndef ARDUINO_H
#define ARDUINO_H

#include <stddef.h>
#include <stdint.h>

class HardwareSerial {
 public:
  void begin(unsigned long baud);
  void println(const char *text);
  void println(int number);
  explicit operator bool() const { return true; }
};

extern HardwareSerial Serial;

void setup();
void loop();

#endif
