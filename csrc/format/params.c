#include "params.h"

#include "../core/bytes.h"
#include "../core/error.h"
#include "../core/tensor.h"
#include "packrt/identify.h"

// Keeps a description out of builds without messages.
#define WHAT(text) (PRT_MESSAGES ? (text) : NULL)

// PACKRT_FAIL for a fault at `offset`, which ends the message.
#define FAIL_AT(error, status, offset, format, ...) \
  PRT_FAIL_AT(error, status, offset, format " at byte %zu", __VA_ARGS__, (size_t)(offset))

#define FAIL_SIZES_AT(error, status, offset, expected, found, ...)                            \
  ((void)prt_with_sizes(error, FAIL_AT(error, status, offset, __VA_ARGS__), expected, found), \
   status)

// A position in a blob. The first fault sticks: after it, nothing is read.
typedef struct reader {
  const packrt_params *params;
  packrt_error *error;
  size_t at;
  packrt_status status;
} reader;

// With no buffer, only checks that the bytes are there.
static bool take(reader *r, void *buffer, size_t bytes, const char *what) {
  if (r->status != PACKRT_OK) return false;
  const packrt_params *params = r->params;
  size_t at = r->at;
  r->at = prt_add(at, bytes);
  if (!prt_within(at, bytes, params->size)) {
    r->status =
        FAIL_SIZES_AT(r->error, PACKRT_TRUNCATED, at, r->at, params->size,
                      "params are truncated: %zu bytes are needed and there are %zu, for %s", r->at,
                      params->size, what);
    return false;
  }
  if (!buffer || !bytes) return true;
  if (params->data) {
    memcpy(buffer, params->data + at, bytes);
  } else if (!params->source.read(params->source.context, at, buffer, bytes)) {
    r->status =
        FAIL_AT(r->error, PACKRT_SYSTEM_ERROR, at, "params: the source failed to read %s", what);
    return false;
  }
  return true;
}

// 0 after a fault.
static size_t take_size(reader *r, const char *what) {
  uint64_t stored;
  return take(r, &stored, sizeof stored, what) ? prt_size(prt_le64(stored)) : 0;
}

packrt_status prt_check_param(const packrt_param *param, size_t at, packrt_error *error) {
  if (param->rank < 0 || param->rank > PACKRT_MAX_RANK) {
    return FAIL_AT(error, PACKRT_MALFORMED, at + 24, "params: rank %d is not from 0 to 32",
                   (int)param->rank);
  }
  if (!param->dtype.bits || !param->dtype.lanes) {
    return FAIL_AT(error, PACKRT_MALFORMED, at + 28, "params: %s", "a type of no bits or lanes");
  }
  at += sizeof(prt_tensor_header);
  for (int32_t axis = 0; PRT_MESSAGES && axis < param->rank; axis++) {
    if (param->shape[axis] >= 0) continue;
    return FAIL_AT(error, PACKRT_MALFORMED, at + 8 * (size_t)axis,
                   "params: negative dimension %lld", (long long)param->shape[axis]);
  }
  size_t wanted =
      prt_shape_bytes(prt_element_bytes(param->dtype), param->rank, param->shape, false);
  if (wanted == SIZE_MAX) {
    return FAIL_AT(error, PACKRT_TOO_LARGE, at, "params: %s",
                   "the dimensions overflow the largest tensor size");
  }
  // TVM leaves the lanes out of a vector type's size.
  size_t as_tvm_counts = wanted / prt_element_bytes(param->dtype) * ((param->dtype.bits + 7U) / 8);
  if (param->bytes == wanted || param->bytes == as_tvm_counts) return PACKRT_OK;
  return FAIL_SIZES_AT(error, PACKRT_MALFORMED, at + 8 * (size_t)param->rank, wanted, param->bytes,
                       "params: the shape and type make %zu bytes, but the byte count is %zu",
                       wanted, param->bytes);
}

static packrt_status read_tensor(packrt_params *params, packrt_param *param, packrt_error *error) {
  reader r = {params, error, params->name_at, PACKRT_OK};
  param->name = NULL;
  param->bytes = 0;
  param->name_bytes = take_size(&r, WHAT("a name"));
  param->name_offset = r.at;
  if (take(&r, NULL, param->name_bytes, WHAT("a name")) && params->data)
    param->name = (const char *)params->data + param->name_offset;

  r.at = params->tensor_at;
  prt_tensor_header header;
  if (!take(&r, &header, sizeof header, WHAT("the header"))) return r.status;
  if (prt_le64(header.magic) != PRT_TENSOR_MAGIC) {
    return FAIL_AT(error, PACKRT_MALFORMED, params->tensor_at, "params: wrong tensor magic 0x%llx",
                   (unsigned long long)prt_le64(header.magic));
  }
  param->reserved = prt_le64(header.reserved);
  param->device =
      (packrt_device){(int32_t)prt_le32(header.device_type), (int32_t)prt_le32(header.device_id)};
  param->rank = (int32_t)prt_le32(header.rank);
  param->dtype = header.dtype;
  if (PRT_BIG_ENDIAN) param->dtype.lanes = prt_le16(header.dtype.lanes);
  if ((uint32_t)param->rank <= PACKRT_MAX_RANK) {
    size_t shape_bytes = 8 * (size_t)param->rank;
    if (take(&r, param->shape, shape_bytes, WHAT("the shape")) && PRT_BIG_ENDIAN)
      prt_swap_bytes(param->shape, shape_bytes, 8);
    param->bytes = take_size(&r, WHAT("the byte count"));
  }
  if (r.status == PACKRT_OK) r.status = prt_check_param(param, params->tensor_at, error);
  param->data_offset = r.at;
  if (!take(&r, NULL, param->bytes, WHAT("the data"))) return r.status;
  param->data = params->data ? params->data + param->data_offset : NULL;
  params->tensor_at = r.at;
  params->name_at = param->name_offset + param->name_bytes;
  params->index++;
  return PACKRT_OK;
}

packrt_status prt_params_scan(packrt_params *params, size_t at, bool counted_again,
                              packrt_error *error) {
  reader r = {params, error, at, PACKRT_OK};
  size_t count = take_size(&r, WHAT("the count of names"));
  params->name_at = r.at;
  for (size_t i = 0; i < count && r.status == PACKRT_OK; i++) {
    take(&r, NULL, take_size(&r, WHAT("the length of a name")), WHAT("a name"));
  }
  size_t tensors = counted_again ? take_size(&r, WHAT("the count of tensors")) : count;
  PACKRT_TRY(r.status);
  if (tensors != count) {
    return FAIL_SIZES_AT(error, PACKRT_MALFORMED, r.at - 8, count, tensors,
                         "params: count mismatch: %zu names, but %zu tensors", count, tensors);
  }
  params->count = count;
  params->tensor_at = r.at;
  packrt_params cursor = *params;
  while (cursor.index < count) {
    packrt_param param;
    packrt_status status = read_tensor(&cursor, &param, error);
    if (status == PACKRT_OK) continue;
    PACKRT_NOTE(error, ", in tensor %zu", cursor.index);
    if (param.name)
      PACKRT_NOTE(error, ", '%.*s'", (int)(param.name_bytes < 1024 ? param.name_bytes : 1024),
                  param.name);
    PRT_SET(error, tensor, (int32_t)cursor.index);
    return status;
  }
  params->end = cursor.tensor_at;
  return PACKRT_OK;
}

static packrt_status open_blob(packrt_params *params, packrt_error *error) {
  static const uint64_t magic = prt_le64(PRT_PARAMS_MAGIC);
  reader r = {params, error, 0, PACKRT_OK};
  uint64_t header[2];
  size_t present = params->size < sizeof magic ? params->size : sizeof magic;
  if (take(&r, header, present, WHAT("the header")) && memcmp(header, &magic, present) != 0) {
    return PACKRT_FAIL(error, PACKRT_WRONG_FILE,
                       "expected TVM params, but this is %s (wrong magic at byte 0)",
                       params->data ? packrt_identify(params->data, params->size)
                                    : packrt_identify(header, present));
  }
  // The first NUL of a blob is its ninth byte.
  const char *what =
      params->size == 8 ? "the header (were they passed as a C string?)" : "the header";
  r.at = 0;
  if (!take(&r, header, sizeof header, WHAT(what))) return r.status;
  params->reserved = prt_le64(header[1]);
  return prt_params_scan(params, sizeof header, true, error);
}

packrt_status packrt_params_open(packrt_params *params, const void *data, size_t size,
                                 packrt_error *error) {
  *params = (packrt_params){.data = data, .size = data ? size : 0};
  return open_blob(params, error);
}

packrt_status packrt_params_open_source(packrt_params *params, packrt_source source, size_t size,
                                        packrt_error *error) {
  *params = (packrt_params){.source = source, .size = source.read ? size : 0};
  return open_blob(params, error);
}

bool packrt_params_next(packrt_params *params, packrt_param *param) {
  return params->index < params->count && read_tensor(params, param, NULL) == PACKRT_OK;
}

packrt_status packrt_params_read_name(const packrt_params *params, const packrt_param *param,
                                      char *name, size_t capacity, packrt_error *error) {
  PACKRT_TRY(prt_check_memory(name, capacity, prt_add(param->name_bytes, 1), error));
  name[param->name_bytes] = '\0';
  reader r = {params, error, param->name_offset, PACKRT_OK};
  take(&r, name, param->name_bytes, WHAT("a name"));
  return r.status;
}

packrt_status packrt_params_read_data(const packrt_params *params, const packrt_param *param,
                                      size_t offset, void *buffer, size_t size,
                                      packrt_error *error) {
  if (!prt_within(offset, size, param->bytes)) {
    return PRT_FAIL_SIZES(error, PACKRT_MISMATCH, param->bytes, prt_add(offset, size),
                          "%zu bytes from %zu lie outside a tensor of %zu", size, offset,
                          param->bytes);
  }
  reader r = {params, error, param->data_offset + offset, PACKRT_OK};
  take(&r, buffer, size, WHAT("the data"));
  return r.status;
}
