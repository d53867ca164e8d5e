#include "narrow.h"
#include "portable.h"

// An input's scale, with all that does not depend on the value worked out.
typedef struct addend {
  int32_t zero_point;
  int32_t multiplier;
  int32_t bits;
  int32_t half;
} addend;

static addend addend_of(int32_t zero_point, prt_scale scale) {
  return (addend){zero_point, scale.multiplier, -scale.shift, (int32_t)(1U << -scale.shift >> 1)};
}

// Under 2^28 in size, so nothing overflows.
PRT_ALWAYS_INLINE int32_t scaled(int32_t value, addend by) {
  int64_t product = (int64_t)((value - by.zero_point) * (1 << 21)) * by.multiplier;
  int32_t high = (int32_t)(product >> 32) + (int32_t)((uint32_t)product >> 31);
  return by.bits ? (high + by.half + (high >> 31)) >> by.bits : high;
}

void prt_add_s8_portable(const prt_binary_s8_attrs *add, const prt_row *row) {
  const prt_scale scale = add->scale;
  if (!prt_is_usual(scale)) {
    prt_add_s8_reference(add, row);
    return;
  }
  const addend first = addend_of(add->a_zero_point, add->a_scale);
  const addend second = addend_of(add->b_zero_point, add->b_scale);
  const int32_t sign = add->kind == PRT_BINARY_SUBTRACT ? -1 : 1;
  const int32_t zero_point = add->range.zero_point;
  const prt_row r = *row;
  for (ptrdiff_t i = 0; i < r.count; i++) {
    int32_t sum = scaled(((const int8_t *)r.a)[i * r.a_step], first) +
                  sign * scaled(((const int8_t *)r.b)[i * r.b_step], second);
    ((int8_t *)r.output)[i] = prt_narrow_usual(sum, prt_factor_of(scale), prt_nudge_of(zero_point));
  }
  prt_apply_bounds(r.output, r.count, &add->range);
}
