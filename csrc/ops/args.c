#include "args.h"

#include "../core/bytes.h"
#include "../core/tensor.h"

prt_types prt_type_of(const packrt_tensor *tensor) {
  // In the order of their bits.
  static const packrt_dtype known[] = {
      {PACKRT_INT, 8, 1},  {PACKRT_INT, 16, 1},   {PACKRT_INT, 32, 1},   {PACKRT_INT, 64, 1},
      {PACKRT_UINT, 8, 1}, {PACKRT_FLOAT, 16, 1}, {PACKRT_FLOAT, 32, 1}, {PACKRT_BOOL, 8, 1}};
  size_t index = 0;
  while (index < PACKRT_COUNT(known) && !prt_same_dtype(tensor->dtype, known[index])) index++;
  return (prt_types)(1U << index);
}

packrt_status prt_check_tensor(const packrt_call *call, int32_t index, prt_types types) {
  const packrt_tensor *tensor = prt_arg(call, index);
  bool valid = call->args[index].type == PACKRT_TYPE_TENSOR && prt_type_of(tensor) & types &&
               prt_shape_bytes(1, tensor->rank, tensor->shape, false) <= INT32_MAX &&
               tensor->device.type == PACKRT_DEVICE_CPU && !tensor->byte_offset &&
               packrt_tensor_is_compact(tensor) &&
               prt_is_aligned(tensor->data, tensor->dtype.bits >= 16 ? tensor->dtype.bits / 8U : 1);
  // An empty tensor must not hide dimensions whose product overflows.
  size_t product = 1;
  for (int32_t axis = 0; valid && axis < tensor->rank; axis++) {
    if (tensor->shape[axis]) product = prt_multiply(product, (size_t)tensor->shape[axis]);
  }
  if (!valid || product > INT32_MAX) {
    return PACKRT_FAIL(
        call->error, PACKRT_MISMATCH,
        "argument %d is not a compact CPU tensor of the kernel's type and under 2^31 elements",
        (int)index);
  }
  if (!(types & PRT_CONSTANT) || tensor->data) return PACKRT_OK;
  return PACKRT_FAIL(call->error, PACKRT_MISMATCH,
                     "argument %d must be a constant: do the params lack it?", (int)index);
}

packrt_status prt_check_tensors(const packrt_call *call, const prt_types *types) {
  int32_t count = 0;
  while (types[count] != PRT_END) count++;
  if (call->count != count) {
    return PACKRT_FAIL(call->error, PACKRT_MISMATCH, "the kernel takes %d arguments, not %d",
                       (int)count, (int)call->count);
  }
  for (int32_t i = 0; i < count; i++) PACKRT_TRY(prt_check_tensor(call, i, types[i]));
  return PACKRT_OK;
}

int32_t prt_elements(const packrt_call *call, int32_t index) {
  return (int32_t)packrt_tensor_elements(prt_arg(call, index));
}

bool prt_is_product(int32_t product, int32_t a, int32_t b, int32_t c) {
  size_t all = prt_multiply(prt_multiply((size_t)prt_max(a, 1), (size_t)prt_max(b, 1)),
                            (size_t)prt_max(c, 1));
  return (a | b | c) >= 0 && all <= INT32_MAX && a * b * c == product;
}

bool prt_valid_range(const prt_range_s8 *range) {
  return prt_is_s8(range->zero_point) && prt_is_s8(range->low) && prt_is_s8(range->high) &&
         range->low <= range->high;
}

bool prt_valid_scales(const prt_scale *scales, int32_t count) {
  for (const prt_scale *scale = scales; scale < scales + count; scale++) {
    if (scale->multiplier < 0 || scale->shift < -31 || scale->shift > 30) return false;
  }
  return true;
}

bool prt_valid_axis(const prt_axis *axis) {
  const size_t limit = (size_t)1 << 29;
  return axis->taps > 0 && axis->stride > 0 && axis->dilation > 0 &&
         (size_t)axis->padding < limit && (size_t)axis->input < limit &&
         prt_multiply((size_t)prt_max(axis->output, 1), (size_t)axis->stride) < limit &&
         prt_multiply((size_t)axis->taps, (size_t)axis->dilation) < limit;
}
