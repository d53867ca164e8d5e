// What the kernels share that work along the middle axis of [outer, length, inner]. Their arguments
// are (input, attributes, output).
#ifndef PRT_REDUCE_H
#define PRT_REDUCE_H

#include "copy.h"

enum { PRT_AXIS_INPUT, PRT_AXIS_ATTRS, PRT_AXIS_OUTPUT };
enum { PRT_TYPE_OF_INPUT = 0 };

// Checks for an input of `types`, and attributes of `attrs_bytes` that start with its sizes.
packrt_status prt_check_middle_axis(const packrt_call *call, prt_types types, size_t attrs_bytes);

// Checks for an output with `length` on that axis, of `types` or of the input's type.
packrt_status prt_check_axis_output(const packrt_call *call, prt_types types, int32_t length);

// A column is the `length` elements, `inner` apart, that a reduction makes one.
static inline int32_t prt_column_start(prt_middle_axis axis, int32_t column) {
  return column / axis.inner * axis.length * axis.inner + column % axis.inner;
}

// Into a tensor that is int32 or int64. The former takes the low bits.
static inline void prt_store_integer(const packrt_tensor *output, int32_t at, int64_t value) {
  if (output->dtype.bits == 32) {
    ((int32_t *)output->data)[at] = (int32_t)value;
  } else {
    ((int64_t *)output->data)[at] = value;
  }
}

// The work of `extreme_f32`, which `reduce_f32` has a part of.
void prt_extreme_f32(const packrt_call *call, const prt_extreme_attrs *attrs);

#endif
