// Quantized arithmetic with broadcasting, a kernel for each operation: (a, b, a walk over both,
// attributes, output).
#include "../loops/fixed_point.h"
#include "../loops/wide.h"
#include "broadcast.h"

typedef prt_binary_scaled_attrs attributes;

static packrt_status prepare(const packrt_call *call, packrt_needs *needs, prt_types type) {
  PACKRT_TRY(prt_prepare_broadcast(call, needs, type, type, sizeof(attributes)));
  const attributes *attrs = prt_data(call, PRT_ARG_ATTRS);
  PRT_REQUIRE(call,
              prt_is_s16(attrs->a_zero_point) && prt_is_s16(attrs->b_zero_point) &&
                  prt_is_s16(attrs->range.zero_point) && prt_is_s16(attrs->range.low) &&
                  prt_is_s16(attrs->range.high),
              "zero points and bounds within int16");
  PRT_REQUIRE(call,
              prt_valid_scales(&attrs->a_scale, 1) && prt_valid_scales(&attrs->b_scale, 1) &&
                  prt_valid_scales(&attrs->scale, 1),
              "valid scales");
  return PACKRT_OK;
}

// Each operation takes the inputs less their zero points, so within 2^16 of zero, and gives the
// output's steps from its own.

static inline int32_t wrapping_product(int32_t a, int32_t b) {
  return (int32_t)((uint32_t)a * (uint32_t)b);
}

// `sign` is that of `b`. Both inputs gain `headroom` bits before they come to one scale.
static inline int32_t signed_sum(const attributes *attrs, int32_t a, int32_t b, int32_t sign,
                                 int32_t headroom) {
  a = prt_rescale(a * (1 << headroom), attrs->a_scale);
  b = prt_rescale(b * (1 << headroom), attrs->b_scale);
  return prt_wrapping_add(a, wrapping_product(b, sign));
}

static inline int32_t sum(const attributes *attrs, int32_t a, int32_t b, int32_t sign) {
  return prt_saturating_rescale(signed_sum(attrs, a, b, sign, 15), attrs->scale);
}

static inline int32_t product(const attributes *attrs, int32_t a, int32_t b) {
  return prt_saturating_rescale(wrapping_product(a, b), attrs->scale);
}

static inline int32_t prelu(const attributes *attrs, int32_t a, int32_t b) {
  return a >= 0 ? prt_saturating_rescale(a, attrs->a_scale) : product(attrs, a, b);
}

static inline int32_t squared_difference(const attributes *attrs, int32_t a, int32_t b,
                                         int32_t headroom) {
  int32_t difference = signed_sum(attrs, a, b, -1, headroom);
  return product(attrs, difference, difference);
}

// By the reciprocal of `b`, with both inputs shifted up as far as they go. Division by zero
// saturates.
static inline int32_t quotient(const attributes *attrs, int32_t a, int32_t b) {
  if (!a) return 0;
  if (!b) return a < 0 ? INT32_MIN : INT32_MAX;
  int32_t dividend = b < 0 ? -a : a;
  uint32_t divisor = (uint32_t)(b < 0 ? -b : b);
  int32_t dividend_room = __builtin_clrsb(dividend);
  int32_t divisor_room = __builtin_clz(divisor);
  int32_t inverse = prt_reciprocal_of_one_plus((int32_t)(divisor << divisor_room & INT32_MAX));
  int32_t ratio = prt_high_product((int32_t)((uint32_t)dividend << dividend_room), inverse);
  int32_t shift = attrs->scale.shift - (31 - divisor_room) - dividend_room;
  if (shift < -31) return 0;
  return prt_saturating_rescale(ratio, (prt_scale){attrs->scale.multiplier, shift});
}

// `steps` is an expression of `attrs`, `a` and `b`.
#define DEFINE_KERNEL(name, Type, type_bit, steps)                                       \
  static inline int32_t name(const attributes *attrs, int32_t a, int32_t b) {            \
    return prt_finish_s8(steps, attrs->range);                                           \
  }                                                                                      \
  static void name##_row(const void *context, const prt_row *given) {                    \
    const attributes attrs = *(const attributes *)context;                               \
    const prt_row row = *given;                                                          \
    PRT_MAP_ROW_QUICKLY(row, Type, Type,                                                 \
                        name(&attrs, a - attrs.a_zero_point, b - attrs.b_zero_point))    \
  }                                                                                      \
  PRT_DEFINE_WIDE(name##_row, (const void *context, const prt_row *row), (context, row)) \
  packrt_status packrt_prepare_##name(const packrt_call *call, packrt_needs *needs) {    \
    return prepare(call, needs, type_bit);                                               \
  }                                                                                      \
  packrt_status packrt_op_##name(packrt_call *call) {                                    \
    return prt_run_rows(call, wide_##name##_row);                                        \
  }

DEFINE_KERNEL(divide_s8, int8_t, PRT_INT8, quotient(attrs, a, b))
DEFINE_KERNEL(squared_difference_s8, int8_t, PRT_INT8, squared_difference(attrs, a, b, 7))

DEFINE_KERNEL(add_s16, int16_t, PRT_INT16, sum(attrs, a, b, 1))
DEFINE_KERNEL(subtract_s16, int16_t, PRT_INT16, sum(attrs, a, b, -1))
DEFINE_KERNEL(multiply_s16, int16_t, PRT_INT16, product(attrs, a, b))
DEFINE_KERNEL(divide_s16, int16_t, PRT_INT16, quotient(attrs, a, b))
DEFINE_KERNEL(maximum_s16, int16_t, PRT_INT16, prt_max(a, b))
DEFINE_KERNEL(minimum_s16, int16_t, PRT_INT16, prt_min(a, b))
DEFINE_KERNEL(prelu_s16, int16_t, PRT_INT16, prelu(attrs, a, b))
DEFINE_KERNEL(squared_difference_s16, int16_t, PRT_INT16, squared_difference(attrs, a, b, 0))
