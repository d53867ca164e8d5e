// Runs the conformance test on the stub, and on the port in driver.c.
#include <stdio.h>

#include "packrt/device.h"

void sram_driver(packrt_driver *driver);

static bool conforms(const char *name, const packrt_driver *driver) {
  char text[256];
  packrt_error error = packrt_error_init(text, sizeof text);
  bool passed = packrt_check_driver(driver, &error) == PACKRT_OK;
  printf("%s: %s\n", name, passed ? "conforms" : text);
  return passed;
}

int main(void) {
  packrt_driver driver = packrt_stub_driver(PACKRT_DEVICE_EXTERNAL);
  conforms("stub", &driver);
  sram_driver(&driver);
  return conforms("port", &driver) ? 0 : 1;
}
