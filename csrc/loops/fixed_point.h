// Steps of the fixed-point functions that several kernels have, rounded as in TFLite Micro.
#ifndef PRT_FIXED_POINT_H
#define PRT_FIXED_POINT_H

#include "arithmetic.h"

// value * 2^bits, held within int32. `bits` is from 0 to 30.
static inline int32_t prt_saturating_shift(int32_t value, int bits) {
  int32_t limit = INT32_MAX >> bits;
  return value > limit ? INT32_MAX : value < -limit ? INT32_MIN : value * (1 << bits);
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

#endif
