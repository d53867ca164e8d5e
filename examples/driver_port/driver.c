// A port, from the stub. The "accelerator" is a block of SRAM that is reached by offset.
#include <string.h>

#include "packrt/device.h"

static struct {
  uint8_t bytes[1 << 16];
  size_t used;
  int blocks;
} sram;

static packrt_status sram_alloc(void *context, size_t bytes, size_t alignment, uintptr_t *address,
                                packrt_error *error) {
  (void)context;
  size_t start = (sram.used + alignment - 1) / alignment * alignment;
  if (start > sizeof sram.bytes || bytes > sizeof sram.bytes - start)
    return PACKRT_FAIL(error, PACKRT_NO_MEMORY, "the SRAM has no room for %zu bytes", bytes);
  *address = start;
  sram.used = start + bytes;
  sram.blocks++;
  return PACKRT_OK;
}

// An executor takes one block, so little more than a counter is needed.
static void sram_release(void *context, uintptr_t address) {
  (void)context, (void)address;
  if (--sram.blocks == 0) sram.used = 0;
}

static packrt_status sram_copy_in(void *context, uintptr_t to, const void *from, size_t bytes,
                                  packrt_error *error) {
  (void)context, (void)error;
  memcpy(sram.bytes + to, from, bytes);
  return PACKRT_OK;
}

static packrt_status sram_copy_out(void *context, void *to, uintptr_t from, size_t bytes,
                                   packrt_error *error) {
  (void)context, (void)error;
  memcpy(to, sram.bytes + from, bytes);
  return PACKRT_OK;
}

// Nothing here is queued. With DMA, wait for it.
static packrt_status sram_sync(void *context, packrt_error *error) {
  (void)context, (void)error;
  return PACKRT_OK;
}

static packrt_status prepare_relu(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PACKRT_TRY(packrt_check_args(call, "tt"));
  for (int i = 0; i < 2; i++) {
    const packrt_tensor *tensor = call->args[i].as.tensor;
    if (tensor->dtype.code != PACKRT_INT || tensor->dtype.bits != 8 ||
        packrt_tensor_bytes(tensor) != packrt_tensor_bytes(call->args[0].as.tensor))
      return PACKRT_FAIL(call->error, PACKRT_MISMATCH, "two int8 tensors of one size are needed");
  }
  return PACKRT_OK;
}

static packrt_status relu(packrt_call *call) {
  const packrt_tensor *input = call->args[0].as.tensor;
  const uint8_t *from = sram.bytes + (uintptr_t)input->data;
  uint8_t *to = sram.bytes + (uintptr_t)call->args[1].as.tensor->data;
  for (size_t i = 0; i < packrt_tensor_bytes(input); i++) to[i] = from[i] & 0x80 ? 0 : from[i];
  return PACKRT_OK;
}

static const packrt_function functions[] = {PACKRT_FUNCTION("sram.relu", relu, prepare_relu, NULL)};
static const packrt_table table = PACKRT_TABLE(functions, NULL);

// From Python: pyloader.devices.NativeDriver("libsram.so", "sram_driver").
void sram_driver(packrt_driver *driver) {
  *driver = packrt_stub_driver(PACKRT_DEVICE_EXTERNAL);
  driver->alloc = sram_alloc;
  driver->release = sram_release;
  driver->copy_in = sram_copy_in;
  driver->copy_out = sram_copy_out;
  driver->sync = sram_sync;
  driver->functions = &table;
}
