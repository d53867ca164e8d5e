// What the kernels that move elements of any type share.
#ifndef PRT_COPY_H
#define PRT_COPY_H

#include "../core/tensor.h"
#include "walk.h"

// The bytes in one element of an argument.
static inline ptrdiff_t prt_width_of(const packrt_call *call, int32_t index) {
  return (ptrdiff_t)prt_element_bytes(prt_arg(call, index)->dtype);
}

static inline bool prt_same_type(const packrt_call *call, int32_t a, int32_t b) {
  return prt_same_dtype(prt_arg(call, a)->dtype, prt_arg(call, b)->dtype);
}

// An element of a tensor that is int32 or int64.
static inline int64_t prt_read_index(const packrt_tensor *indices, int32_t at) {
  return indices->dtype.bits == 32 ? ((const int32_t *)indices->data)[at]
                                   : ((const int64_t *)indices->data)[at];
}

static inline packrt_status prt_fail_on_index(const packrt_call *call, int64_t index,
                                              int32_t length) {
  return PACKRT_FAIL(call->error, PACKRT_MISMATCH, "the index %lld is outside an axis of %d",
                     (long long)index, (int)length);
}

// The walk's first tensor is `from`, and its second is `to`.
void prt_copy_along(uint8_t *to, const uint8_t *from, prt_walk walk, ptrdiff_t width);

// Copies `rows` stretches of `bytes`, which start every so many bytes on either side. It is quick
// on short ones, and only hosts have it.
void prt_copy_rows(uint8_t *to, ptrdiff_t to_step, const uint8_t *from, ptrdiff_t from_step,
                   ptrdiff_t rows, ptrdiff_t bytes);

// For a kernel that changes a part of its first input. It costs nothing if that is the output too.
static inline void prt_start_from_first_input(const packrt_call *call) {
  void *output = prt_data(call, call->count - 1);
  if (output != prt_data(call, 0))
    memmove(output, prt_data(call, 0), (size_t)(prt_elements(call, 0) * prt_width_of(call, 0)));
}

#endif
