// Tensors, laid out as DLPack's DLTensor, and their element types.
#ifndef PACKRT_TENSOR_H
#define PACKRT_TENSOR_H

#include "packrt/base.h"

PACKRT_BEGIN

enum { PACKRT_MAX_RANK = 32, PACKRT_DTYPE_NAME_BYTES = 32 };

// DLPack's type codes. 7 to 17 are the 8, 6 and 4-bit floats; name those with packrt_dtype_parse.
enum { PACKRT_INT = 0, PACKRT_UINT = 1, PACKRT_FLOAT = 2, PACKRT_BFLOAT = 4, PACKRT_BOOL = 6 };

// DLPack's device types.
enum { PACKRT_DEVICE_CPU = 1, PACKRT_DEVICE_EXTERNAL = 12 };

typedef struct packrt_dtype {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} packrt_dtype;

typedef struct packrt_device {
  int32_t type;
  int32_t id;
} packrt_device;

typedef struct packrt_tensor {
  void *data;
  packrt_device device;
  int32_t rank;
  packrt_dtype dtype;
  const int64_t *shape;
  const int64_t *strides;  // in elements; NULL means compact and row-major
  uint64_t byte_offset;
} packrt_tensor;

// A compact CPU tensor that borrows `data` and `shape`.
packrt_tensor packrt_tensor_of(void *data, uint8_t code, uint8_t bits, int32_t rank,
                               const int64_t *shape);

size_t packrt_tensor_elements(const packrt_tensor *tensor);

// SIZE_MAX if the rank or a dimension is out of range, or the size is past 1 TiB or half the
// address space.
size_t packrt_tensor_bytes(const packrt_tensor *tensor);

bool packrt_tensor_is_compact(const packrt_tensor *tensor);

// Reads TVM's spellings, old and new: "float32", "int8x4", "bool", "uint1", "e4m3_float8".
bool packrt_dtype_parse(const char *name, packrt_dtype *dtype);

// Writes today's spelling into `name`, which holds PACKRT_DTYPE_NAME_BYTES, and returns it.
const char *packrt_dtype_name(packrt_dtype dtype, char *name);

PACKRT_END

#endif
