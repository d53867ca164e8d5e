// Float functions that give the same bytes on every CPU, which those of libm do not.
#ifndef PRT_MATHS_H
#define PRT_MATHS_H

#include "../core/memory.h"
#include "packrt/base.h"

static inline uint32_t prt_bits_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float prt_float_of(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// Within 2 units in the last place. Results below the normal range are 0.
static inline float prt_exp_of_negative(float x) {
  // Selections in place of branches, so that loops over this can be vectorised.
  int32_t power = (int32_t)((x > -87.0F ? x : -87.0F) * 1.44269504F - 0.5F);
  // ln 2 in two parts, the first of which multiplies exactly.
  float r = (x - (float)power * 0.693359375F) + (float)power * 2.12194440e-4F;
  float series = 1.0F / 5040;
  series = series * r + 1.0F / 720;
  series = series * r + 1.0F / 120;
  series = series * r + 1.0F / 24;
  series = series * r + 1.0F / 6;
  series = series * r + 0.5F;
  series = series * r * r + r + 1;
  float result = series * prt_float_of((uint32_t)(power + 127) << 23);
  return x < -87.0F ? 0 : result;
}

// A bit at a time, for a positive and finite number. Correctly rounded, as a CPU's own is.
static inline float prt_sqrt_in_integers(float x) {
  const uint32_t leading_bit = 1U << 23;
  uint32_t bits = prt_bits_of(x);
  int32_t exponent = (int32_t)(bits >> 23);
  uint32_t digits = exponent ? bits % leading_bit + leading_bit : bits << 1;
  for (; digits < leading_bit; digits <<= 1) exponent--;
  // An even power of two halves exactly. The root has one bit more than a float, for rounding.
  uint32_t remainder = digits << (exponent & 1 ? 1 : 2);
  uint32_t root = 0;
  for (uint32_t bit = leading_bit << 1; bit; bit >>= 1, remainder <<= 1) {
    if (2 * root + bit <= remainder) {
      remainder -= 2 * root + bit;
      root += bit;
    }
  }
  return prt_float_of(((uint32_t)(exponent + 125) / 2 << 23) + (root + 1) / 2);
}

static inline float prt_sqrt(float x) {
  float root;
#if defined(__NO_MATH_ERRNO__) && defined(__OPTIMIZE__) && \
    (defined(__SSE2__) || defined(__aarch64__))
  root = __builtin_sqrtf(x);
#elif defined(__arm__) && defined(__ARM_FP) && __ARM_FP & 4
  __asm__("vsqrt.f32 %0, %1" : "=t"(root) : "t"(x));
#else
  root = x > 0 && x < __builtin_inff() ? prt_sqrt_in_integers(x) : x;
#endif
  // CPUs differ in the sign of the NaN that they make.
  return x < 0 ? __builtin_nanf("") : root;
}

#endif
