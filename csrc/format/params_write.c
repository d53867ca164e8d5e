#include "../core/bytes.h"
#include "../core/error.h"
#include "params.h"

static packrt_status put(packrt_sink sink, const void *data, size_t size, packrt_error *error) {
  if (!size || sink.write(sink.context, data, size)) return PACKRT_OK;
  return PACKRT_FAIL(error, PACKRT_SYSTEM_ERROR, "params: the sink refused %zu bytes", size);
}

static packrt_status put64(packrt_sink sink, uint64_t value, packrt_error *error) {
  value = prt_le64(value);
  return put(sink, &value, sizeof value, error);
}

packrt_status packrt_params_write_names(packrt_sink sink, const packrt_param *tensors, size_t count,
                                        uint64_t reserved, packrt_error *error) {
  PACKRT_TRY(put64(sink, PRT_PARAMS_MAGIC, error));
  PACKRT_TRY(put64(sink, reserved, error));
  PACKRT_TRY(put64(sink, count, error));
  for (size_t i = 0; i < count; i++) {
    PACKRT_TRY(put64(sink, tensors[i].name_bytes, error));
    PACKRT_TRY(put(sink, tensors[i].name, tensors[i].name_bytes, error));
  }
  return put64(sink, count, error);
}

static packrt_status check(const packrt_param *tensor, packrt_error *error) {
  packrt_status status = prt_check_param(tensor, 0, error);
  if (status != PACKRT_OK) PACKRT_NOTE(error, " of '%.*s'", (int)tensor->name_bytes, tensor->name);
  return status;
}

packrt_status packrt_params_write_header(packrt_sink sink, const packrt_param *tensor,
                                         packrt_error *error) {
  PACKRT_TRY(check(tensor, error));
  prt_tensor_header header = {
      .magic = prt_le64(PRT_TENSOR_MAGIC),
      .reserved = prt_le64(tensor->reserved),
      .device_type =
          prt_le32((uint32_t)(tensor->device.type ? tensor->device.type : PACKRT_DEVICE_CPU)),
      .device_id = prt_le32((uint32_t)tensor->device.id),
      .rank = prt_le32((uint32_t)tensor->rank),
      .dtype = {tensor->dtype.code, tensor->dtype.bits, prt_le16(tensor->dtype.lanes)},
  };
  PACKRT_TRY(put(sink, &header, sizeof header, error));
  for (int32_t axis = 0; axis < tensor->rank; axis++)
    PACKRT_TRY(put64(sink, (uint64_t)tensor->shape[axis], error));
  return put64(sink, tensor->bytes, error);
}

static bool same_name(const packrt_param *a, const packrt_param *b) {
  return a->name_bytes == b->name_bytes &&
         (!a->name_bytes || memcmp(a->name, b->name, a->name_bytes) == 0);
}

packrt_status packrt_params_write(packrt_sink sink, const packrt_param *tensors, size_t count,
                                  packrt_error *error) {
  for (const packrt_param *tensor = tensors; tensor < tensors + count; tensor++) {
    PACKRT_TRY(check(tensor, error));
    bool repeated = false;
    for (const packrt_param *earlier = tensors; earlier < tensor; earlier++)
      repeated |= same_name(earlier, tensor);
    if (repeated || (tensor->bytes && !tensor->data)) {
      return PACKRT_FAIL(error, PACKRT_MISMATCH, "params: %s '%.*s'",
                         repeated ? "duplicate name" : "no data for", (int)tensor->name_bytes,
                         tensor->name);
    }
  }
  PACKRT_TRY(packrt_params_write_names(sink, tensors, count, 0, error));
  for (size_t i = 0; i < count; i++) {
    PACKRT_TRY(packrt_params_write_header(sink, &tensors[i], error));
    PACKRT_TRY(put(sink, tensors[i].data, tensors[i].bytes, error));
  }
  return PACKRT_OK;
}
