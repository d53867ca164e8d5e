// Moving bytes between the host and a device.
#include "devices.h"

packrt_status prt_check_complete(const packrt_driver *driver, packrt_error *error) {
  if (driver->alloc && driver->release && driver->copy_in && driver->copy_out && driver->sync)
    return PACKRT_OK;
  return PACKRT_FAIL(error, PACKRT_MISMATCH,
                     "the driver of device type %d lacks alloc, release, copy_in, copy_out or sync",
                     (int)driver->device_type);
}

// Waits after a failure too, since part of the copy may be queued.
static packrt_status finish(const packrt_driver *driver, packrt_status status,
                            packrt_error *error) {
  if (status == PACKRT_OK) return driver->sync(driver->context, error);
  packrt_error ignored = {0};
  driver->sync(driver->context, &ignored);
  return status;
}

packrt_status prt_upload(const packrt_driver *driver, uintptr_t to, const void *from, size_t bytes,
                         packrt_error *error) {
  if (!bytes) return PACKRT_OK;
  return finish(driver, driver->copy_in(driver->context, to, from, bytes, error), error);
}

packrt_status prt_download(const packrt_driver *driver, void *to, uintptr_t from, size_t bytes,
                           packrt_error *error) {
  if (!bytes) return PACKRT_OK;
  return finish(driver, driver->copy_out(driver->context, to, from, bytes, error), error);
}

packrt_status prt_blame_transfer(const packrt_model *model, const prt_plan_tensor *tensor,
                                 packrt_status status, packrt_error *error) {
  prt_complete_error(error, status);
  PRT_SET(error, tensor, (int32_t)(tensor - prt_tensor_at(model, 0)));
  PACKRT_NOTE(error, " (copying '%s')", prt_string(model, tensor->name));
  return status;
}

packrt_status packrt_read_tensor(const packrt_executor *executor, uint32_t index, void *buffer,
                                 size_t size, packrt_error *error) {
  packrt_tensor described;
  PACKRT_TRY(packrt_get_tensor(executor, index, &described, error));
  const prt_plan_tensor *tensor = prt_tensor_at(executor->model, index);
  size_t bytes = prt_bytes_of(executor->model, tensor);
  if (!buffer) size = 0;
  if (size != bytes) {
    return PRT_FAIL_SIZES(error, PACKRT_MISMATCH, bytes, size,
                          "'%s' has %zu bytes, but the buffer has %zu",
                          prt_string(executor->model, tensor->name), bytes, size);
  }
  if (!tensor->arena) {
    if (buffer) memmove(buffer, described.data, bytes);
    return PACKRT_OK;
  }
  const packrt_devices *devices = executor->options.devices;
  if (!devices->started) return PACKRT_FAIL(error, PACKRT_NOT_READY, "the devices were released");
  packrt_error no_detail = {0};
  PRT_SET(error, status, PACKRT_OK);
  packrt_status status =
      prt_download(devices->held[tensor->arena], buffer, prt_device_address(devices, tensor), bytes,
                   error ? error : &no_detail);
  return status == PACKRT_OK ? status : prt_blame_transfer(executor->model, tensor, status, error);
}
