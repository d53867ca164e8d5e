// The arithmetic that fixes every kernel's results.
#ifndef PRT_ARITHMETIC_H
#define PRT_ARITHMETIC_H

#include "../core/memory.h"
#include "attributes.h"
#include "packrt/base.h"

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

#endif
