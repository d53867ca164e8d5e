// Float functions of two numbers, with the promises of elementary.h.
#ifndef PRT_POWERS_H
#define PRT_POWERS_H

#include "elementary.h"

// ---- Powers. The product of exponent and logarithm needs more digits than a float has.

static inline double prt_double_of(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// For a positive and finite number.
static inline double prt_wide_log2(float x) {
  float exponent;
  double f = prt_split_for_log(x, &exponent);
  double s = f / (2 + f);
  double z = s * s;
  double series = 1.0 / 9 + z * (1.0 / 11 + z * (1.0 / 13 + z * (1.0 / 15)));
  series = 1 + z * (1.0 / 3 + z * (1.0 / 5 + z * (1.0 / 7 + z * series)));
  return (double)exponent + 2.8853900817779268 * s * series;
}

// For x within 200 of zero.
static inline double prt_wide_exp2(double x) {
  int32_t biased = (int32_t)(x + 1023.5);
  double r = (x - (biased - 1023)) * 0.69314718055994531;
  double series = 1.0 / 720 + r * (1.0 / 5040 + r * (1.0 / 40320 + r * (1.0 / 362880)));
  series = 1.0 / 2 + r * (1.0 / 6 + r * (1.0 / 24 + r * (1.0 / 120 + r * series)));
  return (1 + r * (1 + r * series)) * prt_double_of((uint64_t)(uint32_t)biased << 52);
}

// Within 1 unit, and exact where a float can hold the result.
static inline float prt_power(float x, float y) {
  float base = __builtin_fabsf(x);
  // An infinite y would make a NaN of the power of 1. This limit still takes others to 0 or
  // infinity.
  double exponent = (double)prt_between(y, -0x1p40F, 0x1p40F) * prt_wide_log2(base);
  float extreme = (base > 1) == (y > 0) ? __builtin_inff() : 0;
  exponent = exponent > -200 ? exponent : -200;
  float result = (float)prt_wide_exp2(exponent < 200 ? exponent : 200);
  result = base == 0 ? extreme : result;
  result = base == __builtin_inff() ? extreme : result;

  float if_whole = prt_round(y / 2) != y / 2 ? __builtin_copysignf(result, x) : result;
  float if_fraction = x < 0 ? __builtin_nanf("") : result;
  if_fraction = x == -__builtin_inff() ? result : if_fraction;
  result = prt_round(y) == y ? if_whole : if_fraction;
  result = __builtin_isunordered(x, y) ? __builtin_nanf("") : result;
  result = x == 1 ? 1 : result;
  return y == 0 ? 1 : result;
}

// ---- Division

// The quotient is taken in double, since a float could round up to the next whole number.
static inline float prt_floor_divide(float a, float b) {
  double quotient = (double)a / (double)b;
  float whole = prt_floor((float)quotient);
  return (double)whole > quotient && __builtin_fabsf(whole) <= 0x1p24F ? whole - 1 : whole;
}

// A finite magnitude is the result times 2^(*exponent - 150).
static inline uint32_t prt_digits_of(float magnitude, int32_t *exponent) {
  uint32_t bits = prt_bits_of(magnitude);
  *exponent = bits >> 23 ? (int32_t)(bits >> 23) : 1;
  return bits - ((uint32_t)(*exponent - 1) << 23);
}

// The exact remainder, with the sign of `a`.
static inline float prt_fmod(float a, float b) {
  float dividend = __builtin_fabsf(a);
  float divisor = __builtin_fabsf(b);
  if (!(dividend < __builtin_inff() && divisor > 0)) return __builtin_nanf("");
  if (dividend < divisor) return a;
  int32_t exponent;
  int32_t least_exponent;
  uint32_t rest = prt_digits_of(dividend, &exponent);
  uint32_t modulus = prt_digits_of(divisor, &least_exponent);
  // Long division, with as many bits at a time as fit beside a float's 24.
  int32_t left = exponent - least_exponent;
  do {
    rest = (rest << (left < 8 ? left : 8)) % modulus;
    left -= 8;
  } while (left > 0);
  float magnitude = (float)rest * 0x1p-23F * prt_power_of_two(least_exponent - 127);
  return __builtin_copysignf(magnitude, a);
}

// The remainder that has the sign of `b`, unless it is zero.
static inline float prt_floor_mod(float a, float b) {
  float rest = prt_fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

#endif
