#include "error.h"

packrt_error packrt_error_init(char *buffer, size_t capacity) {
  packrt_error error = {.message = buffer, .capacity = capacity};
  packrt_error_set(&error, PACKRT_OK);
  return error;
}

const char *packrt_status_name(packrt_status status) {
  // One after the other, each ending in NUL.
  const char *name =
      "ok\0wrong file\0truncated\0malformed\0unsupported\0too large\0no memory\0not found\0"
      "mismatch\0not ready\0call failed\0system error\0unknown";
  for (size_t before = 0; before < (size_t)status && before <= PACKRT_SYSTEM_ERROR; name++)
    before += !*name;
  return name;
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
