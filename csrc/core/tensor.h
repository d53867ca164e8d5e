#ifndef PRT_TENSOR_H
#define PRT_TENSOR_H

#include "bytes.h"
#include "packrt/status.h"
#include "packrt/tensor.h"

enum { PRT_FLOAT8_E4M3FN = 10, PRT_FLOAT8_E5M2 = 12 };

static inline bool prt_same_dtype(packrt_dtype a, packrt_dtype b) {
  return prt_load32(&a) == prt_load32(&b);
}

static inline size_t prt_element_bytes(packrt_dtype dtype) {
  return ((size_t)dtype.bits * dtype.lanes + 7) / 8;
}

// How TVM up to 0.20 encodes a type: bool is 1 / 1, and its two float8 types are 6 and 7.
static inline packrt_dtype prt_legacy_dtype(packrt_dtype dtype) {
  if (dtype.code == PACKRT_BOOL) return (packrt_dtype){PACKRT_UINT, 1, dtype.lanes};
  if (dtype.code == PRT_FLOAT8_E4M3FN) dtype.code = 6;
  if (dtype.code == PRT_FLOAT8_E5M2) dtype.code = 7;
  return dtype;
}

// As packrt_tensor_bytes. With `little_endian`, the shape is read as files store it.
size_t prt_shape_bytes(size_t element_bytes, int32_t rank, const int64_t *shape,
                       bool little_endian);

// Appends "float32[1, 3]".
void prt_append_type(packrt_error *error, const packrt_tensor *tensor);

// Whether `given` has the type and shape of `wanted`. A mismatch names `name`.
packrt_status prt_check_same_type(const packrt_tensor *wanted, const packrt_tensor *given,
                                  const char *name, packrt_error *error);

// The same, and whether it is compact CPU data.
packrt_status prt_check_same(const packrt_tensor *wanted, const packrt_tensor *given,
                             const char *name, packrt_error *error);

#endif
