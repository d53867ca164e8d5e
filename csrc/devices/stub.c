// The driver to start a port from.
#include "packrt/device.h"

static packrt_status unsupported(const char *operation, packrt_error *error) {
  return PACKRT_FAIL(error, PACKRT_UNSUPPORTED, "the driver's %s is unsupported", operation);
}

static packrt_status stub_alloc(void *context, size_t bytes, size_t alignment, uintptr_t *address,
                                packrt_error *error) {
  (void)context, (void)bytes, (void)alignment, (void)address;
  return unsupported("alloc", error);
}

static void stub_release(void *context, uintptr_t address) { (void)context, (void)address; }

static packrt_status stub_copy_in(void *context, uintptr_t to, const void *from, size_t bytes,
                                  packrt_error *error) {
  (void)context, (void)to, (void)from, (void)bytes;
  return unsupported("copy_in", error);
}

static packrt_status stub_copy_out(void *context, void *to, uintptr_t from, size_t bytes,
                                   packrt_error *error) {
  (void)context, (void)to, (void)from, (void)bytes;
  return unsupported("copy_out", error);
}

static packrt_status stub_sync(void *context, packrt_error *error) {
  (void)context;
  return unsupported("sync", error);
}

packrt_driver packrt_stub_driver(int32_t device_type) {
  return (packrt_driver){.device_type = device_type,
                         .alloc = stub_alloc,
                         .release = stub_release,
                         .copy_in = stub_copy_in,
                         .copy_out = stub_copy_out,
                         .sync = stub_sync};
}
