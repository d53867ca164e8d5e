// The simulated accelerator punishes what real hardware would.
#include "check.h"
#include "packrt/host.h"

static packrt_simulator *simulator;
static packrt_driver driver;

static void conforms(void) {
  OK(packrt_check_driver(&driver, &error));
  CHECK(packrt_simulator_used_bytes(simulator) == 0);
}

static void a_missing_copy_or_sync_gives_wrong_bytes(void) {
  uintptr_t address;
  int32_t sent = 7;
  int32_t received = 0;
  OK(driver.alloc(simulator, sizeof sent, 8, &address, &error));
  OK(driver.copy_out(simulator, &received, address, sizeof sent, &error));
  OK(driver.sync(simulator, &error));
  CHECK(received != 0 && received != sent);
  OK(driver.copy_in(simulator, address, &sent, sizeof sent, &error));
  OK(driver.copy_out(simulator, &received, address, sizeof sent, &error));
  CHECK(received != sent);
  OK(driver.sync(simulator, &error));
  CHECK(received == sent);
  OK(driver.copy_in(simulator, address + 1, &sent, sizeof sent, &error));
  FAILS(driver.sync(simulator, &error), PACKRT_CALL_FAILED, "has no 4 bytes");
  FAILS(driver.alloc(simulator, 4096, 8, &address, &error), PACKRT_NO_MEMORY, "4092 free");
}

int main(void) {
  simulator = packrt_simulator_new(
      &(packrt_simulator_options){.device_type = PACKRT_DEVICE_EXTERNAL, .memory_bytes = 4096});
  driver = packrt_simulator_driver(simulator);
  RUN(conforms);
  RUN(a_missing_copy_or_sync_gives_wrong_bytes);
  packrt_simulator_free(simulator);
  return failures != 0;
}
