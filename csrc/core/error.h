// Detail for errors, beyond what packrt/status.h offers.
#ifndef PRT_ERROR_H
#define PRT_ERROR_H

#include "packrt/status.h"
#include "packrt/tensor.h"

#ifdef PACKRT_NO_MESSAGES
#define PRT_MESSAGES 0
#else
#define PRT_MESSAGES 1
#endif

#define PRT_SET(error, field, value) ((error) ? (void)((error)->field = (value)) : (void)0)

// Records the two numbers, and returns `status`.
packrt_status prt_with_sizes(packrt_error *error, packrt_status status, size_t expected,
                             size_t found);

// Records where the fault is, and returns `status`.
packrt_status prt_with_offset(packrt_error *error, packrt_status status, size_t offset);

// PACKRT_FAIL with the two numbers, or with an offset. Without messages, each is a single call.
#ifdef PACKRT_NO_MESSAGES
packrt_status prt_fail_sizes(packrt_error *error, packrt_status status, size_t expected,
                             size_t found);
packrt_status prt_fail_at(packrt_error *error, packrt_status status, size_t offset);
#define PRT_FAIL_SIZES(error, status, expected, found, ...) \
  (PACKRT_NOTE(error, __VA_ARGS__), (void)prt_fail_sizes(error, status, expected, found), status)
#define PRT_FAIL_AT(error, status, offset, ...) \
  (PACKRT_NOTE(error, __VA_ARGS__), prt_fail_at(error, status, offset))
#else
#define PRT_FAIL_SIZES(error, status, expected, found, ...) \
  ((void)prt_with_sizes(error, PACKRT_FAIL(error, status, __VA_ARGS__), expected, found), status)
#define PRT_FAIL_AT(error, status, offset, ...) \
  ((void)prt_with_offset(error, PACKRT_FAIL(error, status, __VA_ARGS__), offset), status)
#endif

// PACKRT_NO_MEMORY unless `memory` holds `need` bytes.
packrt_status prt_check_memory(const void *memory, size_t size, size_t need, packrt_error *error);

#endif
