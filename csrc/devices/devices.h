// Shared by the start-up and the running of an executor that has devices.
#ifndef PRT_DEVICES_H
#define PRT_DEVICES_H

#include "../core/error.h"
#include "../core/executor.h"

// A copy between two devices passes through the host in pieces of this size.
enum { PRT_BOUNCE_BYTES = 4096 };

static inline const prt_plan_tensor *prt_listed(const packrt_model *model, int list,
                                                uint32_t index) {
  return prt_tensor_at(model, prt_index_at(model, list, index));
}

static inline uintptr_t prt_device_address(const packrt_devices *devices,
                                           const prt_plan_tensor *tensor) {
  return devices->addresses[tensor->arena] + (uintptr_t)prt_le64(tensor->offset);
}

packrt_status prt_check_complete(const packrt_driver *driver, packrt_error *error);

// Copies and waits, so that the host's buffer is free again on return.
packrt_status prt_upload(const packrt_driver *driver, uintptr_t to, const void *from, size_t bytes,
                         packrt_error *error);
packrt_status prt_download(const packrt_driver *driver, void *to, uintptr_t from, size_t bytes,
                           packrt_error *error);

// Completes a failure that concerns a tensor and no node.
packrt_status prt_blame_transfer(const packrt_model *model, const prt_plan_tensor *tensor,
                                 packrt_status status, packrt_error *error);

packrt_status prt_devices_run(packrt_executor *executor, packrt_call *call);

#endif
