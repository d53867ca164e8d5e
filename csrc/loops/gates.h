// The two functions that are both operators and the gates of recurrent layers.
#ifndef PRT_GATES_H
#define PRT_GATES_H

#include "maths.h"

static inline float prt_logistic(float x) {
  float power = prt_exp_of_negative(-__builtin_fabsf(x));
  return (x < 0 ? power : 1) / (1 + power);
}

static inline float prt_tanh(float x) {
  float magnitude = __builtin_fabsf(x);
  float power = prt_exp_of_negative(-2 * magnitude);
  // Near zero the quotient loses its digits, and the series needs only a few terms.
  float series = x + x * x * x * (-1.0F / 3 + x * x * (2.0F / 15 - x * x * (17.0F / 315)));
  float quotient = __builtin_copysignf((1 - power) / (1 + power), x);
  return magnitude < 0.125F ? series : quotient;
}

// ---- The same in fixed point, to the bit as TFLite Micro has them

// `curve` holds the logistic function in steps of 1/24, times 2^16. An input is in steps of
// 2^-12 / PRT_CURVE_GAIN, and above INT32_MIN. A result is in steps of 2^-15.
enum { PRT_CURVE_POINTS = 256, PRT_CURVE_GAIN = 3 };

// Between two points, times 2^bits. The low `bits` of the input's magnitude say where.
static inline int32_t prt_on_curve(const uint16_t *curve, int32_t x, int32_t bits, int32_t beyond) {
  const int32_t magnitude = x < 0 ? -x : x;
  const int32_t point = magnitude >> bits;
  const int32_t within = point < PRT_CURVE_POINTS - 2 ? point : PRT_CURVE_POINTS - 2;
  const int32_t rise = (curve[within + 1] - curve[within]) * (magnitude & ((1 << bits) - 1));
  return point == within ? (curve[within] << bits) + rise : beyond << bits;
}

static inline int16_t prt_logistic_s16(const uint16_t *curve, int32_t x) {
  const int32_t height = prt_on_curve(curve, x, 9, UINT16_MAX - 1);
  return (int16_t)(((x < 0 ? (1 << 25) - 1 - height : height) + (1 << 9)) >> 10);
}

// tanh(x) is 2 * logistic(2 * x) - 1.
static inline int16_t prt_tanh_s16(const uint16_t *curve, int32_t x) {
  const int32_t height = prt_on_curve(curve, x, 8, UINT16_MAX) - (1 << 23);
  return (int16_t)(((x < 0 ? -1 - height : height) + (1 << 7)) >> 8);
}

#endif
