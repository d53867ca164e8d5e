#ifndef PRT_TENSOR_H
#define PRT_TENSOR_H

#include "packrt/status.h"
#include "packrt/tensor.h"

enum { PRT_FLOAT8_E4M3FN = 10, PRT_FLOAT8_E5M2 = 12 };

static inline bool prt_same_dtype(packrt_dtype a, packrt_dtype b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

static inline size_t prt_element_bytes(packrt_dtype dtype) {
  return ((size_t)dtype.bits * dtype.lanes + 7) / 8;
}

// How TVM up to 0.20 encodes a type: bool is 1 / 1, and its two float8 types are 6 and 7.
packrt_dtype prt_legacy_dtype(packrt_dtype dtype);

// As packrt_tensor_bytes. With `little_endian`, the shape is read as files store it.
size_t prt_shape_bytes(size_t element_bytes, int32_t rank, const int64_t *shape,
                       bool little_endian);

// Whether `given` is compact CPU data with the type and shape of `wanted`. A mismatch names `name`.
packrt_status prt_check_same(const packrt_tensor *wanted, const packrt_tensor *given,
                             const char *name, packrt_error *error);

#endif
