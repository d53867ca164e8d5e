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
  const int32_t high = prt_rounded_high_plus((value - by.zero_point) * (1 << 21), by.multiplier, 0);
  return by.bits ? (high + by.half + (high >> 31)) >> by.bits : high;
}

static bool is_one_half(prt_scale scale) { return scale.multiplier == 1 << 30 && !scale.shift; }

// TFLite gives the coarser input the factor one half, which needs no rounding.
PRT_NEVER_INLINE void add_to_exact(const int8_t *exact, int32_t zero_point, const int8_t *other,
                                   addend by, const prt_binary_s8_attrs *add, const prt_row *row) {
  // If the other's factor is a half too, it is doubled, and shifted back.
  const int32_t raise = by.bits ? 1 << 21 : 1 << 22;
  const int32_t bits = by.bits ? by.bits : 1;
  const int32_t half = by.bits ? by.half : 1;
  int32_t other_start = -by.zero_point * raise;
  int32_t exact_start = -zero_point * (1 << 19);
  PRT_SETTLE(other_start, exact_start);
  const prt_factor factor = prt_factor_of(add->scale);
  const int32_t nudge = prt_nudge_of(add->range.zero_point);
  int8_t *output = row->output;
#pragma GCC unroll 4
  for (int32_t left = row->count; left; left--) {
    const int32_t raised = *other++ * raise + other_start;
    const int32_t sum = *exact++ * (1 << 19) + exact_start;
    const int32_t high = prt_rounded_high_plus(raised, by.multiplier, half) + (raised >> 31);
    *output++ = prt_narrow_usual(sum + (high >> bits), factor, nudge);
  }
}

static bool added_with_exact(const prt_binary_s8_attrs *add, const prt_row *row, addend a,
                             addend b) {
  if (add->kind != PRT_BINARY_ADD || row->a_step != 1 || row->b_step != 1) return false;
  if (is_one_half(add->a_scale) && (b.bits || is_one_half(add->b_scale))) {
    add_to_exact(row->a, a.zero_point, row->b, b, add, row);
  } else if (is_one_half(add->b_scale) && a.bits) {
    add_to_exact(row->b, b.zero_point, row->a, a, add, row);
  } else {
    return false;
  }
  return true;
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
  const ptrdiff_t done = added_with_exact(add, row, first, second) ? r.count : 0;
  for (ptrdiff_t i = done; i < r.count; i++) {
    int32_t sum = scaled(((const int8_t *)r.a)[i * r.a_step], first) +
                  sign * scaled(((const int8_t *)r.b)[i * r.b_step], second);
    ((int8_t *)r.output)[i] = prt_narrow_usual(sum, prt_factor_of(scale), prt_nudge_of(zero_point));
  }
  prt_apply_bounds(r.output, r.count, &add->range);
}
