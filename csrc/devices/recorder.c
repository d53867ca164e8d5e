// The recording stub. Lines are built with the errors' formatter, so it needs no stdio.
#include "../core/tensor.h"
#include "devices.h"

enum { FIRST_ADDRESS = 0x1000, LINE_BYTES = 1024 };

#define LOG(recorder, ...)                                    \
  do {                                                        \
    char text[80];                                            \
    packrt_error line = packrt_error_init(text, sizeof text); \
    packrt_error_append(&line, __VA_ARGS__);                  \
    (recorder)->log((recorder)->context, text);               \
  } while (0)

static packrt_status record_alloc(void *context, size_t bytes, size_t alignment, uintptr_t *address,
                                  packrt_error *error) {
  (void)error;
  packrt_recorder *recorder = context;
  *address = prt_align(FIRST_ADDRESS + recorder->used, alignment);
  recorder->used = *address + bytes - FIRST_ADDRESS;
  LOG(recorder, "alloc(%zu bytes, aligned to %zu) = 0x%zx", bytes, alignment, (size_t)*address);
  return PACKRT_OK;
}

static void record_release(void *context, uintptr_t address) {
  LOG((packrt_recorder *)context, "release(0x%zx)", (size_t)address);
}

static packrt_status record_copy_in(void *context, uintptr_t to, const void *from, size_t bytes,
                                    packrt_error *error) {
  (void)from, (void)error;
  LOG((packrt_recorder *)context, "copy_in(0x%zx, %zu bytes)", (size_t)to, bytes);
  return PACKRT_OK;
}

static packrt_status record_copy_out(void *context, void *to, uintptr_t from, size_t bytes,
                                     packrt_error *error) {
  (void)error;
  memset(to, 0, bytes);
  LOG((packrt_recorder *)context, "copy_out(0x%zx, %zu bytes)", (size_t)from, bytes);
  return PACKRT_OK;
}

static packrt_status record_sync(void *context, packrt_error *error) {
  (void)error;
  LOG((packrt_recorder *)context, "sync()");
  return PACKRT_OK;
}

static packrt_status record_launch(void *context, packrt_call *call) {
  const packrt_recorder *recorder = context;
  char text[LINE_BYTES];
  packrt_error line = packrt_error_init(text, sizeof text);
  packrt_error_append(&line, "%s(", call->function->name);
  int32_t first_output = call->count - call->output_count;
  for (int32_t i = 0; i < call->count; i++) {
    const packrt_tensor *tensor = call->args[i].as.tensor;
    packrt_error_append(&line, "%s%s", i ? ", " : "", i < first_output ? "" : "out ");
    prt_append_type(&line, tensor);
    if (tensor->device.type != PACKRT_DEVICE_CPU) {
      packrt_error_append(&line, " at 0x%zx", (size_t)(uintptr_t)tensor->data);
    } else if (i >= first_output) {
      memset(tensor->data, 0, packrt_tensor_bytes(tensor));
    }
  }
  packrt_error_append(&line, ")");
  recorder->log(recorder->context, text);
  return PACKRT_OK;
}

packrt_driver packrt_recording_driver(packrt_recorder *recorder, int32_t device_type) {
  return (packrt_driver){.device_type = device_type,
                         .context = recorder,
                         .alloc = record_alloc,
                         .release = record_release,
                         .copy_in = record_copy_in,
                         .copy_out = record_copy_out,
                         .sync = record_sync,
                         .launch = record_launch,
                         .takes_unknown_functions = true};
}
