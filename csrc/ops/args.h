// Reading and checking the arguments of built-in kernels. A graph may be damaged, so each `prepare`
// checks all that its kernel relies on, and the kernel itself checks nothing.
#ifndef PRT_ARGS_H
#define PRT_ARGS_H

#include "../loops/loops.h"
#include "packrt/ops.h"

// What an argument may be: any of the element types that are set, and perhaps only a constant.
typedef uint16_t prt_types;
enum {
  PRT_END = 0,
  PRT_INT8 = 1 << 0,
  PRT_INT16 = 1 << 1,
  PRT_INT32 = 1 << 2,
  PRT_INT64 = 1 << 3,
  PRT_UINT8 = 1 << 4,
  PRT_FLOAT16 = 1 << 5,
  PRT_FLOAT32 = 1 << 6,
  PRT_BOOLEAN = 1 << 7,
  PRT_OTHER_TYPE = 1 << 8,
  PRT_CONSTANT = 1 << 9,

  PRT_ANY_TYPE = PRT_CONSTANT - 1,
  PRT_8_BITS = PRT_INT8 | PRT_UINT8,
  PRT_INDICES = PRT_INT32 | PRT_INT64,
  PRT_ATTRS = PRT_INT32 | PRT_CONSTANT,
};

// Declares `name` as the types of a kernel's arguments, in order.
#define PRT_SIGNATURE(name, ...) static const prt_types name[] = {__VA_ARGS__, PRT_END}

// Checks that the arguments are compact CPU tensors of these types, with under 2^31 elements.
packrt_status prt_check_tensors(const packrt_call *call, const prt_types *types);

// The same for one argument.
packrt_status prt_check_tensor(const packrt_call *call, int32_t index, prt_types types);

// The one bit for the elements of a tensor.
prt_types prt_type_of(const packrt_tensor *tensor);

// Fails with "the kernel needs ...".
#define PRT_REQUIRE(call, condition, need)                                             \
  do {                                                                                 \
    if (!(condition))                                                                  \
      return PACKRT_FAIL((call)->error, PACKRT_MISMATCH, "the kernel needs %s", need); \
  } while (0)

// For a kernel with several outputs: a plan checks only those that its node calls outputs.
#define PRT_REQUIRE_OUTPUTS(call, outputs) \
  PRT_REQUIRE(call, !(call)->output_count || (call)->output_count == (outputs), "all its outputs")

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
static inline bool prt_is_s16(int32_t value) { return value >= INT16_MIN && value <= INT16_MAX; }

bool prt_valid_range(const prt_range_s8 *range);
bool prt_valid_scales(const prt_scale *scales, int32_t count);

// Whether the strides and so on are positive, and no coordinate can overflow.
bool prt_valid_axis(const prt_axis *axis);

#endif
