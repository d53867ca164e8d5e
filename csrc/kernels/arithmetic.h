// The arithmetic that fixes every kernel's results.
#ifndef PRT_ARITHMETIC_H
#define PRT_ARITHMETIC_H

#include <string.h>

#include "packrt/base.h"

// The real factor multiplier * 2^(shift - 31), with a multiplier from 0 and a shift from -31 to 30.
typedef struct prt_scale {
  int32_t multiplier;
  int32_t shift;
} prt_scale;

// Where an int8 result goes after scaling: plus the zero point, then between the bounds.
typedef struct prt_range_s8 {
  int32_t zero_point;
  int32_t low;
  int32_t high;
} prt_range_s8;

typedef struct prt_range_f32 {
  float low;
  float high;
} prt_range_f32;

static inline int32_t prt_min(int32_t a, int32_t b) { return a < b ? a : b; }
static inline int32_t prt_max(int32_t a, int32_t b) { return a > b ? a : b; }

static inline int32_t prt_wrapping_add(int32_t a, int32_t b) {
  return (int32_t)((uint32_t)a + (uint32_t)b);
}

// a * b / 2^31, with halves rounded up.
static inline int32_t prt_high_product(int32_t a, int32_t b) {
  return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31);
}

// value / 2^bits, with halves rounded away from zero. `bits` is from 0 to 31.
static inline int32_t prt_rounding_shift(int32_t value, int32_t bits) {
  int32_t mask = (int32_t)((1U << bits) - 1);
  return (value >> bits) + ((value & mask) > (mask >> 1) + (value < 0));
}

// Rounds twice, as TFLite Micro does.
static inline int32_t prt_rescale(int32_t value, prt_scale scale) {
  int32_t raised = (int32_t)((uint32_t)value << prt_max(scale.shift, 0));
  return prt_rounding_shift(prt_high_product(raised, scale.multiplier), prt_max(-scale.shift, 0));
}

static inline int32_t prt_finish_s8(int32_t value, prt_range_s8 range) {
  return prt_min(prt_max(value, range.low - range.zero_point), range.high - range.zero_point) +
         range.zero_point;
}

// A NaN stays one.
static inline float prt_finish_f32(float value, prt_range_f32 range) {
  value = value < range.low ? range.low : value;
  return value > range.high ? range.high : value;
}

// Within 2 units in the last place, and the same on every CPU, which libm's is not. Results below
// the normal range are 0.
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
  uint32_t bits = (uint32_t)(power + 127) << 23;
  float two_to_power;
  memcpy(&two_to_power, &bits, sizeof bits);
  float result = series * two_to_power;
  return x < -87.0F ? 0 : result;
}

#endif
