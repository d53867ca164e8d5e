#include "tensor.h"

#include "bytes.h"
#include "error.h"

#if SIZE_MAX > UINT32_MAX
#define MAX_TENSOR_BYTES ((size_t)1 << 40)
#else
#define MAX_TENSOR_BYTES (SIZE_MAX / 2)
#endif

packrt_tensor packrt_tensor_of(void *data, uint8_t code, uint8_t bits, int32_t rank,
                               const int64_t *shape) {
  return (packrt_tensor){data, {PACKRT_DEVICE_CPU, 0}, rank, {code, bits, 1}, shape, NULL, 0};
}

size_t prt_shape_bytes(size_t element_bytes, int32_t rank, const int64_t *shape,
                       bool little_endian) {
  if (rank < 0 || rank > PACKRT_MAX_RANK) return SIZE_MAX;
  // An empty tensor is held to the limit too, since kernels multiply its other dimensions.
  size_t bytes = element_bytes;
  bool empty = false;
  for (int32_t axis = 0; axis < rank; axis++) {
    uint64_t dim = (uint64_t)shape[axis];
    if (PRT_BIG_ENDIAN && little_endian) dim = prt_le64(dim);
    if (dim == 0) empty = true;
    if (dim != 0) bytes = prt_multiply(bytes, prt_size(dim));
  }
  if (bytes > MAX_TENSOR_BYTES) return SIZE_MAX;
  return empty ? 0 : bytes;
}

size_t packrt_tensor_elements(const packrt_tensor *tensor) {
  size_t elements = 1;
  for (int32_t axis = 0; axis < tensor->rank; axis++) elements *= (size_t)tensor->shape[axis];
  return elements;
}

size_t packrt_tensor_bytes(const packrt_tensor *tensor) {
  return prt_shape_bytes(prt_element_bytes(tensor->dtype), tensor->rank, tensor->shape, false);
}

bool packrt_tensor_is_compact(const packrt_tensor *tensor) {
  if (!tensor->strides) return true;
  uint64_t stride = 1;
  bool compact = true;
  for (int32_t axis = tensor->rank - 1; axis >= 0; axis--) {
    if (tensor->shape[axis] != 1 && (uint64_t)tensor->strides[axis] != stride) compact = false;
    stride *= (uint64_t)tensor->shape[axis];
  }
  return compact || stride == 0;
}

packrt_status prt_check_same_type(const packrt_tensor *wanted, const packrt_tensor *given,
                                  const char *name, packrt_error *error) {
  // The graph's type settles what an ambiguous code means.
  bool same = prt_same_dtype(wanted->dtype, given->dtype) ||
              prt_same_dtype(prt_legacy_dtype(wanted->dtype), given->dtype);
  same = same && wanted->rank == given->rank &&
         (!wanted->rank ||
          memcmp(wanted->shape, given->shape, (size_t)wanted->rank * sizeof(int64_t)) == 0);
  if (same) return PACKRT_OK;
  (void)PACKRT_FAIL(error, PACKRT_MISMATCH, "the graph needs '%s' as ", name);
  if (PRT_MESSAGES) {
    prt_append_type(error, wanted);
    PACKRT_NOTE(error, ", but it is ");
    prt_append_type(error, given);
  }
  return PACKRT_MISMATCH;
}

packrt_status prt_check_same(const packrt_tensor *wanted, const packrt_tensor *given,
                             const char *name, packrt_error *error) {
  PACKRT_TRY(prt_check_same_type(wanted, given, name, error));
  if (given->device.type == PACKRT_DEVICE_CPU && packrt_tensor_is_compact(given)) return PACKRT_OK;
  return PACKRT_FAIL(error, PACKRT_MISMATCH, "'%s' must be compact, row-major CPU data", name);
}

void prt_append_type(packrt_error *error, const packrt_tensor *tensor) {
  char name[PACKRT_DTYPE_NAME_BYTES];
  packrt_error_append(error, "%s[", packrt_dtype_name(tensor->dtype, name));
  for (int32_t axis = 0; axis < tensor->rank && axis < PACKRT_MAX_RANK; axis++) {
    packrt_error_append(error, "%s%lld", axis ? ", " : "", (long long)tensor->shape[axis]);
  }
  packrt_error_append(error, "]");
}
