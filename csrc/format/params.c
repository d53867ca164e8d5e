#include "params.h"

#include "../core/bytes.h"
#include "../core/error.h"
#include "../core/tensor.h"
#include "packrt/identify.h"

// Keeps a description out of builds without messages.
#define WHAT(text) (PRT_MESSAGES ? (text) : NULL)

static packrt_status at_offset(packrt_error *error, packrt_status status, size_t offset) {
  PACKRT_NOTE(error, " at byte %zu", offset);
  PRT_SET(error, offset, offset);
  return status;
}

// With no buffer, only checks that the bytes are there.
static packrt_status fetch(const packrt_params *params, size_t at, void *buffer, size_t bytes,
                           const char *what, packrt_error *error) {
  if (!prt_within(at, bytes, params->size)) {
    size_t need = prt_add(at, bytes);
    (void)PRT_FAIL_SIZES(error, PACKRT_TRUNCATED, need, params->size,
                         "params are truncated: %zu bytes are needed and there are %zu, for %s",
                         need, params->size, what);
    return at_offset(error, PACKRT_TRUNCATED, at);
  }
  if (!buffer || !bytes) return PACKRT_OK;
  if (params->data) {
    memcpy(buffer, params->data + at, bytes);
  } else if (!params->source.read(params->source.context, at, buffer, bytes)) {
    return at_offset(
        error,
        PACKRT_FAIL(error, PACKRT_SYSTEM_ERROR, "params: the source failed to read %s", what), at);
  }
  return PACKRT_OK;
}

static packrt_status fetch_size(const packrt_params *params, size_t at, size_t *size,
                                const char *what, packrt_error *error) {
  uint64_t stored = 0;
  PACKRT_TRY(fetch(params, at, &stored, sizeof stored, what, error));
  *size = prt_size(prt_le64(stored));
  return PACKRT_OK;
}

packrt_status prt_check_param(const packrt_param *param, size_t at, packrt_error *error) {
  if (param->rank < 0 || param->rank > PACKRT_MAX_RANK) {
    return at_offset(error,
                     PACKRT_FAIL(error, PACKRT_MALFORMED, "params: rank %d is not from 0 to 32",
                                 (int)param->rank),
                     at + 24);
  }
  if (!param->dtype.bits || !param->dtype.lanes) {
    return at_offset(
        error, PACKRT_FAIL(error, PACKRT_MALFORMED, "params: a type of no bits or lanes"), at + 28);
  }
  at += sizeof(prt_tensor_header);
  for (int32_t axis = 0; PRT_MESSAGES && axis < param->rank; axis++) {
    if (param->shape[axis] >= 0) continue;
    return at_offset(error,
                     PACKRT_FAIL(error, PACKRT_MALFORMED, "params: negative dimension %lld",
                                 (long long)param->shape[axis]),
                     at + 8 * (size_t)axis);
  }
  size_t wanted =
      prt_shape_bytes(prt_element_bytes(param->dtype), param->rank, param->shape, false);
  if (wanted == SIZE_MAX) {
    return at_offset(error,
                     PACKRT_FAIL(error, PACKRT_TOO_LARGE,
                                 "params: the dimensions overflow the largest tensor size"),
                     at);
  }
  // TVM leaves the lanes out of a vector type's size.
  size_t as_tvm_counts =
      prt_shape_bytes((param->dtype.bits + 7U) / 8, param->rank, param->shape, false);
  if (param->bytes == wanted || param->bytes == as_tvm_counts) return PACKRT_OK;
  (void)PRT_FAIL_SIZES(error, PACKRT_MALFORMED, wanted, param->bytes,
                       "params: the shape and type make %zu bytes, but the byte count is %zu",
                       wanted, param->bytes);
  return at_offset(error, PACKRT_MALFORMED, at + 8 * (size_t)param->rank);
}

static packrt_status read_tensor(packrt_params *params, packrt_param *param, packrt_error *error) {
  param->name = NULL;
  param->bytes = 0;
  param->name_offset = params->name_at + 8;
  PACKRT_TRY(fetch_size(params, params->name_at, &param->name_bytes, WHAT("a name"), error));
  PACKRT_TRY(fetch(params, param->name_offset, NULL, param->name_bytes, WHAT("a name"), error));
  if (params->data) param->name = (const char *)params->data + param->name_offset;

  size_t at = params->tensor_at;
  prt_tensor_header header = {0};
  PACKRT_TRY(fetch(params, at, &header, sizeof header, WHAT("the header"), error));
  if (prt_le64(header.magic) != PRT_TENSOR_MAGIC) {
    return at_offset(error,
                     PACKRT_FAIL(error, PACKRT_MALFORMED, "params: wrong tensor magic 0x%llx",
                                 (unsigned long long)prt_le64(header.magic)),
                     at);
  }
  param->reserved = prt_le64(header.reserved);
  param->device =
      (packrt_device){(int32_t)prt_le32(header.device_type), (int32_t)prt_le32(header.device_id)};
  param->rank = (int32_t)prt_le32(header.rank);
  param->dtype = header.dtype;
  param->dtype.lanes = prt_le16(header.dtype.lanes);
  at += sizeof header;
  if ((uint32_t)param->rank <= PACKRT_MAX_RANK) {
    size_t shape_bytes = 8 * (size_t)param->rank;
    PACKRT_TRY(fetch(params, at, param->shape, shape_bytes, WHAT("the shape"), error));
    if (PRT_BIG_ENDIAN) prt_swap_bytes(param->shape, shape_bytes, 8);
    PACKRT_TRY(fetch_size(params, at + shape_bytes, &param->bytes, WHAT("the byte count"), error));
    at += shape_bytes + 8;
  }
  PACKRT_TRY(prt_check_param(param, params->tensor_at, error));
  PACKRT_TRY(fetch(params, at, NULL, param->bytes, WHAT("the data"), error));
  param->data_offset = at;
  param->data = params->data ? params->data + at : NULL;
  params->tensor_at = at + param->bytes;
  params->name_at = param->name_offset + param->name_bytes;
  params->index++;
  return PACKRT_OK;
}

packrt_status prt_params_scan(packrt_params *params, size_t at, bool counted_again,
                              packrt_error *error) {
  size_t count;
  size_t length;
  PACKRT_TRY(fetch_size(params, at, &count, WHAT("the count of names"), error));
  params->name_at = at += 8;
  for (size_t i = 0; i < count; i++, at += 8 + length) {
    PACKRT_TRY(fetch_size(params, at, &length, WHAT("the length of a name"), error));
    PACKRT_TRY(fetch(params, at + 8, NULL, length, WHAT("a name"), error));
  }
  if (counted_again) {
    PACKRT_TRY(fetch_size(params, at, &length, WHAT("the count of tensors"), error));
    if (length != count) {
      (void)PRT_FAIL_SIZES(error, PACKRT_MALFORMED, count, length,
                           "params: count mismatch: %zu names, but %zu tensors", count, length);
      return at_offset(error, PACKRT_MALFORMED, at);
    }
    at += 8;
  }
  params->count = count;
  params->tensor_at = at;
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
  const uint64_t magic = prt_le64(PRT_PARAMS_MAGIC);
  uint64_t header[2] = {0};
  size_t present = params->size < sizeof magic ? params->size : sizeof magic;
  PACKRT_TRY(fetch(params, 0, header, present, WHAT("the header"), error));
  if (memcmp(header, &magic, present) != 0) {
    return PACKRT_FAIL(error, PACKRT_WRONG_FILE,
                       "expected TVM params, but this is %s (wrong magic at byte 0)",
                       params->data ? packrt_identify(params->data, params->size)
                                    : packrt_identify(header, present));
  }
  // The first NUL of a blob is its ninth byte.
  PACKRT_TRY(
      fetch(params, 0, header, sizeof header,
            WHAT(params->size == 8 ? "the header (were they passed as a C string?)" : "the header"),
            error));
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
  return fetch(params, param->name_offset, name, param->name_bytes, WHAT("a name"), error);
}

packrt_status packrt_params_read_data(const packrt_params *params, const packrt_param *param,
                                      size_t offset, void *buffer, size_t size,
                                      packrt_error *error) {
  if (!prt_within(offset, size, param->bytes)) {
    return PRT_FAIL_SIZES(error, PACKRT_MISMATCH, param->bytes, prt_add(offset, size),
                          "%zu bytes from %zu lie outside a tensor of %zu", size, offset,
                          param->bytes);
  }
  return fetch(params, param->data_offset + offset, buffer, size, WHAT("the data"), error);
}
