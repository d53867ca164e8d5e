// Exponentials, logarithms, circular functions and rounding. Like those of maths.h, they give the
// same bytes on every CPU. Each is within 4 units in the last place unless it says otherwise, and
// treats NaN, infinities and zeros as libm does.
//
// They select where they could branch, so that loops over them can be vectorised.
#ifndef PRT_ELEMENTARY_H
#define PRT_ELEMENTARY_H

#include "maths.h"

// CPUs differ in the bits of the NaNs that they make and pass on.
static inline float prt_with_plain_nan(float x) {
  return __builtin_isnan(x) ? __builtin_nanf("") : x;
}

// ---- Rounding, which is exact

// Halves go to the even side. From 2^23 up, floats are whole numbers, so the sum does the rounding.
static inline float prt_round(float x) {
  float magnitude = __builtin_fabsf(x);
  float shifted = magnitude + 0x1p23F;
  return __builtin_copysignf(magnitude < 0x1p23F ? shifted - 0x1p23F : magnitude, x);
}

static inline float prt_floor(float x) {
  float nearest = prt_round(x);
  return nearest > x ? nearest - 1 : nearest;
}

static inline float prt_ceil(float x) { return -prt_floor(-x); }

// ---- Exponentials

// ln 2 in two parts. The first multiplies any float's exponent exactly.
#define PRT_LN2_HIGH 0.693359375F
#define PRT_LN2_LOW (-2.12194440e-4F)

// For an exponent from -126 to 127.
static inline float prt_power_of_two(int32_t exponent) {
  return prt_float_of((uint32_t)(exponent + 127) << 23);
}

// Gives e^r - 1, where high + low = *exponent * ln 2 + r. The sum must be within 170 of zero.
static inline float prt_reduced_exp(float high, float low, int32_t *exponent) {
  *exponent = (int32_t)((high + low) * 1.44269504F + 256.5F) - 256;
  float r = (high - (float)*exponent * PRT_LN2_HIGH) + (low - (float)*exponent * PRT_LN2_LOW);
  float series = 1.0F / 5040;
  series = series * r + 1.0F / 720;
  series = series * r + 1.0F / 120;
  series = series * r + 1.0F / 24;
  series = series * r + 1.0F / 6;
  series = series * r + 0.5F;
  return series * r * r + r;
}

// factor * e^(high + low), which keeps its digits where the power alone would be subnormal.
static inline float prt_times_exp(float factor, float high, float low) {
  int32_t exponent;
  float product = factor + factor * prt_reduced_exp(high, low, &exponent);
  return product * prt_power_of_two(exponent >> 1) * prt_power_of_two(exponent - (exponent >> 1));
}

// A NaN becomes `low`.
static inline float prt_between(float x, float low, float high) {
  x = x > low ? x : low;
  return x < high ? x : high;
}

static inline float prt_exp(float x) {
  float power = prt_times_exp(1, prt_between(x, -110, 90), 0);
  return __builtin_isnan(x) ? x : power;
}

// e^x - 1 below zero, and x elsewhere.
static inline float prt_elu(float x) {
  int32_t exponent;
  float rest = prt_reduced_exp(prt_between(x, -20, 0), 0, &exponent);
  float power = prt_power_of_two(exponent);
  return x < 0 ? power * rest + (power - 1) : x;
}

// x / (1 + e^-gate), for a gate that has the sign of x.
static inline float prt_gated(float x, float gate) {
  float falling = prt_between(-__builtin_fabsf(gate), -120, 0);
  float below_zero = prt_times_exp(prt_between(x, -120, 0), falling, 0);
  return (x < 0 ? below_zero : x) / (1 + prt_times_exp(1, falling, 0));
}

// At minus infinity, this and the GELUs have their limit, which is -0.
static inline float prt_silu(float x) { return prt_gated(x, x); }

// GELU by way of tanh. Rounding the gate costs a further 3 x^2 units below zero.
static inline float prt_gelu_tanh(float x) {
  return prt_gated(x, x * (1.59576912F + 0.0713548163F * x * x));
}

// ---- Logarithms

// Gives f, where a positive x is 2^*exponent * (1 + f), with 1 + f between the roots of 1/2 and 2.
static inline float prt_split_for_log(float x, float *exponent) {
  bool subnormal = x < 0x1p-126F;
  const uint32_t root_of_half = 0x3F3504F3;
  uint32_t bits = prt_bits_of(subnormal ? x * 0x1p23F : x) - root_of_half;
  *exponent = (float)((int32_t)bits >> 23) - (subnormal ? 23.0F : 0.0F);
  return prt_float_of((bits & 0x7FFFFFU) + root_of_half) - 1;
}

static inline float prt_log(float x) {
  float exponent;
  float f = prt_split_for_log(x, &exponent);
  // The logarithm of 1 + f is 2 artanh(s), and 2s is f - sf.
  float s = f / (2 + f);
  float z = s * s;
  float series = z * (2.0F / 3 + z * (2.0F / 5 + z * (2.0F / 7 + z * (2.0F / 9))));
  float result = exponent * PRT_LN2_HIGH + (f - (s * (f - series) - exponent * PRT_LN2_LOW));
  result = x < __builtin_inff() ? result : x;
  result = x == 0 ? -__builtin_inff() : result;
  return x < 0 ? __builtin_nanf("") : result;
}

// log(1 + e^x)
static inline float prt_softplus(float x) {
  float power = prt_exp(-__builtin_fabsf(x));
  float sum = 1 + power;
  float rounded_away = power - (sum - 1);
  return (x > 0 ? x : 0) + (prt_log(sum) + rounded_away / sum);
}

// ---- The normal distribution. The polynomials interpolate at Chebyshev's nodes.

// factor * erfc(a / sqrt 2) / 2, for `a` from 0 to 15. high + low must be a^2 / 2.
static inline float prt_times_normal_tail(float factor, float a, float high, float low) {
  float q = (a - 3) / (a + 3);
  float series = 4.75241977e-05F;
  series = series * q + 1.4377797e-05F;
  series = series * q - 0.000469107908F;
  series = series * q - 0.000342181564F;
  series = series * q + 0.00299009704F;
  series = series * q + 0.00115557818F;
  series = series * q - 0.0227263272F;
  series = series * q + 0.0451645963F;
  series = series * q - 0.0164323915F;
  series = series * q - 0.0965267792F;
  series = series * q + 0.486055791F;
  return prt_times_exp(factor * series / (a + 1), -high, -low);
}

static inline float prt_erf(float x) {
  float z = x * x;
  float series = 7.87587487e-05F;
  series = series * z - 0.00080168643F;
  series = series * z + 0.00518908724F;
  series = series * z - 0.0268542115F;
  series = series * z + 0.112835944F;
  series = series * z - 0.37612626F;
  series = series * z + 0.128379166F;
  float a = prt_between(__builtin_fabsf(x), 1, 5);
  float far = __builtin_copysignf(1 - prt_times_normal_tail(2, a * 1.41421356F, a * a, 0), x);
  return z >= 1 ? far : x + x * series;
}

// x times the chance that a standard normal number is below x. Within 6 units.
static inline float prt_gelu(float x) {
  float a = prt_between(__builtin_fabsf(x), 0, 15);
  // Twelve bits square exactly.
  float head = prt_float_of(prt_bits_of(a) & 0xFFFFF000U);
  float tail = prt_times_normal_tail(a, a, head * head / 2, (a - head) * (a + head) / 2);
  return x < 0 ? -tail : x - tail;
}

// ---- Sines and cosines

// From here up, floats are too short to take whole turns off an angle.
#define PRT_LARGE_ANGLE 2048.0F

// sin(r + quarters * pi / 2), for r within about pi / 4 of zero.
static inline float prt_sin_of_reduced(float r, uint32_t quarters) {
  float z = r * r;
  float sine =
      r + r * z * (-1.0F / 6 + z * (1.0F / 120 + z * (-1.0F / 5040 + z * (1.0F / 362880))));
  float series = 1.0F / 24 + z * (-1.0F / 720 + z * (1.0F / 40320 - z * (1.0F / 3628800)));
  float cosine = 1 + z * (-0.5F + z * series);
  return prt_float_of(prt_bits_of(quarters & 1 ? cosine : sine) ^ (quarters & 2) << 30);
}

// sin(a + quarters * pi / 2), for `a` from 0 to PRT_LARGE_ANGLE.
static inline float prt_sin_of_small(float a, uint32_t quarters) {
  int32_t whole = (int32_t)(a * 0.636619772F + 0.5F);
  float n = (float)whole;
  // pi / 2 in four parts, of which three multiply exactly.
  float r = a - n * 0x1.922p0F + n * 0x1.2aep-18F + n * 0x1.deap-31F - n * 0x1.184698p-44F;
  return prt_sin_of_reduced(r, quarters + (uint32_t)whole);
}

// The same for any larger finite angle, which is multiplied by 2 / pi in integers.
static inline float prt_sin_of_large(float a, uint32_t quarters) {
  static const uint32_t two_over_pi[] = {0,          0xA2F9836E, 0x4E441529, 0xFC2757D1,
                                         0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB};
  uint64_t digits = (prt_bits_of(a) & 0x7FFFFFU) | 0x800000U;
  // Earlier bits add only whole turns, and 96 from here on are enough.
  uint32_t first_bit = (prt_bits_of(a) >> 23) - 120;
  uint32_t window[3];
  for (uint32_t i = 0; i < 3; i++) {
    const uint32_t *words = two_over_pi + first_bit / 32 + i;
    window[i] = words[0] << first_bit % 32 | words[1] >> 1 >> (31 - first_bit % 32);
  }
  // A whole turn is 2^64.
  uint64_t angle = (digits * window[0] << 32) + digits * window[1] + (digits * window[2] >> 32);
  uint64_t whole = (angle + (UINT64_C(1) << 61)) >> 62;
  float r = (float)(int64_t)(angle - (whole << 62)) * (1.57079633F * 0x1p-62F);
  return prt_sin_of_reduced(r, quarters + (uint32_t)whole);
}

// A sine is odd and a cosine is even, so both come from the angle's magnitude.
static inline uint32_t prt_quarters_for_sin(float x) { return prt_bits_of(x) >> 31 << 1; }

static inline float prt_sin_of_any(float a, uint32_t quarters) {
  if (a < PRT_LARGE_ANGLE) return prt_sin_of_small(a, quarters);
  return a < __builtin_inff() ? prt_sin_of_large(a, quarters) : __builtin_nanf("");
}

static inline float prt_sin(float x) {
  return prt_sin_of_any(__builtin_fabsf(x), prt_quarters_for_sin(x));
}

static inline float prt_cos(float x) { return prt_sin_of_any(__builtin_fabsf(x), 1); }

#endif
