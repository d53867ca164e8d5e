// Accelerators: the driver that a vendor writes, and what connects drivers to an executor.
// docs/porting.md is the guide.
#ifndef PACKRT_DEVICE_H
#define PACKRT_DEVICE_H

#include "packrt/executor.h"

PACKRT_BEGIN

// Copies and functions may be queued, but take effect in order. An address is never used as a
// pointer, only added to. `error` is never NULL.
typedef struct packrt_driver {
  int32_t device_type;  // as the graph has it; PACKRT_DEVICE_EXTERNAL, for example
  void *context;
  packrt_status (*alloc)(void *context, size_t bytes, size_t alignment, uintptr_t *address,
                         packrt_error *error);
  void (*release)(void *context, uintptr_t address);
  // The host's buffer is left alone until the next `sync`.
  packrt_status (*copy_in)(void *context, uintptr_t to, const void *from, size_t bytes,
                           packrt_error *error);
  packrt_status (*copy_out)(void *context, void *to, uintptr_t from, size_t bytes,
                            packrt_error *error);
  // Leaves the queue empty, even if it fails. To blame an earlier node, set `error->node` to what
  // `call->error->node` was when that node was queued.
  packrt_status (*sync)(void *context, packrt_error *error);
  // Optional. In `run`, a tensor's `data` is its address on the device. `prepare` sees CPU tensors,
  // of which the constants have data.
  const packrt_table *functions;
  // Optional. Gets every call in place of `call->function`. A name that `functions` lacks is then
  // looked up among the host's functions.
  packrt_status (*launch)(void *context, packrt_call *call);
  // With `launch`: it also gets the calls that nothing implements, the CPU's too. Their function
  // has only a name.
  bool takes_unknown_functions;
} packrt_driver;

// One executor's hold on its devices. All fields are private.
struct packrt_devices {
  packrt_status (*start)(packrt_executor *executor, packrt_error *error);
  packrt_status (*run)(packrt_executor *executor, packrt_call *call);
  void **port_copies;
  const packrt_function **node_functions;
  uint8_t *bounce;
  const packrt_driver *drivers;
  size_t driver_count;
  const packrt_driver *catch_all;
  const packrt_driver *held[8];  // by arena
  uintptr_t addresses[8];
  bool started;
  bool hook_reads_nothing;  // so the devices need not be waited for
};

// For packrt_executor_options. The drivers, one for each type, must outlive `devices`.
void packrt_devices_init(packrt_devices *devices, const packrt_driver *drivers, size_t count);

// What to add to the executor's arena, mostly for host copies of a device's inputs and outputs.
size_t packrt_devices_bytes(const packrt_model *model);

// Gives the devices' memory back. The executor cannot run until it is started again.
void packrt_devices_release(packrt_devices *devices);

// Copies any tensor of the plan to the host, from wherever it is. `size` must be the tensor's.
packrt_status packrt_read_tensor(const packrt_executor *executor, uint32_t index, void *buffer,
                                 size_t size, packrt_error *error);

// The start of a port: everything answers PACKRT_UNSUPPORTED until you replace it.
packrt_driver packrt_stub_driver(int32_t device_type);

// The conformance test, for memory, copies and `sync`. The message names the rule that is broken.
packrt_status packrt_check_driver(const packrt_driver *driver, packrt_error *error);

// Logs one line for each call, and computes nothing: what is copied out is zeros.
typedef struct packrt_recorder {
  void (*log)(void *context, const char *line);
  void *context;
  uintptr_t used;  // start it at 0
} packrt_recorder;

packrt_driver packrt_recording_driver(packrt_recorder *recorder, int32_t device_type);

PACKRT_END

#endif
