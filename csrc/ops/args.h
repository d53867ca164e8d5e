// Reading and checking the arguments of built-in kernels. A graph may be damaged, so each `prepare`
// checks all that its kernel relies on, and the kernel itself checks nothing.
#ifndef PRT_ARGS_H
#define PRT_ARGS_H

#include "../kernels/kernels.h"
#include "packrt/ops.h"

// Checks that the arguments are compact CPU tensors of under 2^31 elements, with one letter for
// each: b int8, o int8 or uint8, i int32, f float32, ? any. A capital also asks for a constant.
packrt_status prt_check_tensors(const packrt_call *call, const char *types);

// The same for one argument.
packrt_status prt_check_tensor(const packrt_call *call, int32_t index, char type);

// Fails with "the kernel needs ...".
#define PRT_REQUIRE(call, condition, need)                                             \
  do {                                                                                 \
    if (!(condition))                                                                  \
      return PACKRT_FAIL((call)->error, PACKRT_MISMATCH, "the kernel needs %s", need); \
  } while (0)

static inline const packrt_tensor *prt_arg(const packrt_call *call, int32_t index) {
  return call->args[index].as.tensor;
}

static inline void *prt_data(const packrt_call *call, int32_t index) {
  return prt_arg(call, index)->data;
}

static inline int32_t prt_dim(const packrt_call *call, int32_t index, int32_t axis) {
  return (int32_t)prt_arg(call, index)->shape[axis];
}

int32_t prt_elements(const packrt_call *call, int32_t index);

// The other axes of an empty tensor can be huge, so a kernel that loops over axes asks this first.
static inline bool prt_has_empty_output(const packrt_call *call) {
  return !prt_elements(call, call->count - 1);
}

// Whether a checked int32 argument is exactly as large as a struct of attributes.
#define PRT_HOLDS(call, index, type) (prt_elements(call, index) == (int32_t)(sizeof(type) / 4))

// Whether a * b * c is `product`, with no factor negative.
bool prt_is_product(int32_t product, int32_t a, int32_t b, int32_t c);

static inline bool prt_is_s8(int32_t value) { return value >= INT8_MIN && value <= INT8_MAX; }

bool prt_valid_range(const prt_range_s8 *range);
bool prt_valid_scales(const prt_scale *scales, int32_t count);

// Whether the strides and so on are positive, and no coordinate can overflow.
bool prt_valid_axis(const prt_axis *axis);

#endif
