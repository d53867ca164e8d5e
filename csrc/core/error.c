#include "error.h"

packrt_error packrt_error_init(char *buffer, size_t capacity) {
  packrt_error error = {.message = buffer, .capacity = capacity};
  packrt_error_set(&error, PACKRT_OK);
  return error;
}

const char *packrt_status_name(packrt_status status) {
  static const char names[][13] = {"ok",          "wrong file", "truncated",   "malformed",
                                   "unsupported", "too large",  "no memory",   "not found",
                                   "mismatch",    "not ready",  "call failed", "system error"};
  return (size_t)status < PACKRT_COUNT(names) ? names[status] : "unknown";
}

packrt_status packrt_error_set(packrt_error *error, packrt_status status) {
  if (error) {
    error->status = status;
    error->node = error->tensor = -1;
    error->offset = error->expected = error->found = 0;
    if (error->message && error->capacity) error->message[0] = '\0';
  }
  return status;
}

packrt_status prt_with_sizes(packrt_error *error, packrt_status status, size_t expected,
                             size_t found) {
  if (error) {
    error->expected = expected;
    error->found = found;
  }
  return status;
}

packrt_status prt_with_offset(packrt_error *error, packrt_status status, size_t offset) {
  PRT_SET(error, offset, offset);
  return status;
}

#ifdef PACKRT_NO_MESSAGES
packrt_status prt_fail_sizes(packrt_error *error, packrt_status status, size_t expected,
                             size_t found) {
  return prt_with_sizes(error, packrt_error_set(error, status), expected, found);
}

packrt_status prt_fail_at(packrt_error *error, packrt_status status, size_t offset) {
  return prt_with_offset(error, packrt_error_set(error, status), offset);
}
#endif

packrt_status prt_check_memory(const void *memory, size_t size, size_t need, packrt_error *error) {
  if (!memory) size = 0;
  if (size >= need && need != SIZE_MAX) return PACKRT_OK;
  return PRT_FAIL_SIZES(error, PACKRT_NO_MEMORY, need, size,
                        "%zu bytes of memory are needed, but %zu were given", need, size);
}
