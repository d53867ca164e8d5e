// Steps of the fixed-point functions that several kernels have, rounded as in TFLite Micro.
#ifndef PRT_FIXED_POINT_H
#define PRT_FIXED_POINT_H

#include "arithmetic.h"

// value * 2^bits, held within int32. `bits` is from 0 to 30.
static inline int32_t prt_saturating_shift(int32_t value, int bits) {
  int32_t limit = INT32_MAX >> bits;
  return value > limit ? INT32_MAX : value < -limit ? INT32_MIN : value * (1 << bits);
}

// As `prt_rescale`, for values that a large scale can take beyond int32.
static inline int32_t prt_saturating_rescale(int32_t value, prt_scale scale) {
  int32_t raised = prt_saturating_shift(value, prt_max(scale.shift, 0));
  return prt_rounding_shift(prt_high_product(raised, scale.multiplier), prt_max(-scale.shift, 0));
}

// 1 / (1 + fraction), both with 31 fractional bits, by three steps of Newton's method on half the
// denominator. The estimate has 29 fractional bits, and starts from 48/17 - 32/17 * half.
static inline int32_t prt_reciprocal_of_one_plus(int32_t fraction) {
  int32_t half = (int32_t)(((uint32_t)fraction + INT32_MAX + 1U) / 2);
  int32_t estimate = 1515870810 + prt_high_product(half, -1010580540);
  for (int step = 0; step < 3; step++) {
    int32_t miss = (1 << 29) - prt_high_product(half, estimate);
    estimate += prt_saturating_shift(prt_high_product(estimate, miss), 2);
  }
  return prt_saturating_shift(estimate, 1);
}

// 2^20 / sqrt(x), for x from 1 to 2^15. `rsqrt` in curves.py is the same for tables.
static inline int32_t prt_reciprocal_root(int32_t x) {
  if (x == 1) return 1 << 20;
  int32_t doublings = 0;
  for (; x < 1 << 27; x *= 4) doublings++;
  // With 28 fractional bits, the estimate goes in five steps from 1 to the root of 2^29 / x.
  int32_t estimate = 1 << 28;
  for (int step = 0; step < 5; step++) {
    int32_t cube = prt_high_product(prt_high_product(estimate, estimate), estimate);
    int32_t excess = prt_high_product(x / 4, prt_saturating_shift(cube, 6));
    estimate = prt_saturating_shift(prt_high_product(3 << 27, estimate) - excess, 3);
  }
  const int32_t root_of_half = 1518500250;
  return prt_high_product(1 << (9 + doublings), prt_high_product(estimate, root_of_half));
}

#endif
