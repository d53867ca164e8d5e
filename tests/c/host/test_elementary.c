// Our float functions, against libm in double precision.
#include <math.h>

#include "../../../csrc/loops/powers.h"
#include "check.h"

// One float in this many is tried. At 1, every float is.
#ifndef STRIDE
#define STRIDE 20011
#endif

static const float special[] = {
    0,        0x1p-149F, 0x1p-126F, 0.1F,    0.5F,    1,        1.5F,  2,
    2.5F,     3,         88.5F,     0x1p23F, 0x1p24F, 16777215, 1e30F, 0x1.fffffep127F,
    INFINITY, NAN};
enum { SPECIALS = 2 * PACKRT_COUNT(special) };

static float special_number(size_t index) {
  return index % 2 ? -special[index / 2] : special[index / 2];
}

// Whether `ours` is within so many units in the last place, with the same sign.
static bool is_near(float ours, double exact, double units) {
  if (isnan(exact) || isnan(ours)) return isnan(exact) && isnan(ours);
  if (!signbit(ours) != !signbit(exact)) return false;
  if (ours == (float)exact) return true;
  return exact != 0 && fabs(ours - exact) <= ldexp(units, (int)fmax(ilogb(exact) - 23, -149));
}

static bool agrees(float (*ours)(float), double (*exact)(double), double units) {
  for (size_t i = 0; i < SPECIALS; i++) {
    if (!is_near(ours(special_number(i)), exact(special_number(i)), units)) return false;
  }
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += STRIDE) {
    float x = prt_float_of((uint32_t)bits);
    if (!is_near(ours(x), exact(x), units)) return false;
  }
  return true;
}

static double elu(double x) { return x < 0 ? expm1(x) : x; }
static double softplus(double x) { return x > 100 ? x : log1p(exp(x)); }
static double silu(double x) { return x < -1000 ? -0.0 : x / (1 + exp(-x)); }
static double gelu(double x) { return x < -1000 ? -0.0 : x * erfc(-x / sqrt(2)) / 2; }

static void rounding_is_exact(void) {
  CHECK(agrees(prt_floor, floor, 0));
  CHECK(agrees(prt_ceil, ceil, 0));
  CHECK(agrees(prt_round, nearbyint, 0));
}

static void exponentials_and_logarithms(void) {
  CHECK(agrees(prt_exp, exp, 2));
  CHECK(agrees(prt_log, log, 2));
  CHECK(agrees(prt_erf, erf, 2));
}

static void activations(void) {
  CHECK(agrees(prt_elu, elu, 2));
  CHECK(agrees(prt_softplus, softplus, 4));
  CHECK(agrees(prt_silu, silu, 4));
  CHECK(agrees(prt_gelu, gelu, 6));
}

static void gelu_by_way_of_tanh(void) {
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += STRIDE) {
    float x = prt_float_of((uint32_t)bits);
    double gate = sqrt(8 / M_PI) * (x + 0.044715 * x * x * x);
    double exact = x < -1000 ? -0.0 : x / (1 + exp(-gate));
    CHECK(is_near(prt_gelu_tanh(x), exact, x < 0 ? 4 + 3.0 * x * x : 4));
  }
}

static void sines_and_cosines(void) {
  CHECK(agrees(prt_sin, sin, 4));
  CHECK(agrees(prt_cos, cos, 4));
  // Beside their zeros, nearly all of an angle's digits cancel.
  for (int quarters = 1; quarters < 100000; quarters++) {
    float x = (float)(quarters * M_PI_2);
    CHECK(is_near(prt_sin(x), sin((double)x), 4) && is_near(prt_cos(x), cos((double)x), 4));
  }
}

static bool pair_agrees(float a, float b) {
  return is_near(prt_power(a, b), pow((double)a, (double)b), 1) &&
         is_near(prt_fmod(a, b), fmod((double)a, (double)b), 0) &&
         is_near(prt_floor_divide(a, b), floor((double)a / b), fabsf(a / b) < 0x1p24F ? 0 : 1);
}

static void functions_of_two_numbers(void) {
  for (size_t i = 0; i < (size_t)SPECIALS * SPECIALS; i++)
    CHECK(pair_agrees(special_number(i / SPECIALS), special_number(i % SPECIALS)));
  for (uint32_t i = 0; i < 100000; i++) {
    float a = prt_with_plain_nan(prt_float_of(i * 2654435761U));
    CHECK(pair_agrees(a, prt_with_plain_nan(prt_float_of(i * 2246822519U))));
    // Exponents that spread the powers over all the floats.
    CHECK(pair_agrees(a, ((float)(i % 281) - 150.3F) / log2f(fabsf(a))));
  }
}

static void whole_powers_are_exact(void) {
  for (int base = -200; base <= 200; base++) {
    for (int exponent = 0; exponent < 30 && fabs(pow(base, exponent)) <= 0x1p24; exponent++)
      CHECK(prt_power((float)base, (float)exponent) == pow(base, exponent));
  }
}

int main(void) {
  RUN(rounding_is_exact);
  RUN(exponentials_and_logarithms);
  RUN(activations);
  RUN(gelu_by_way_of_tanh);
  RUN(sines_and_cosines);
  RUN(functions_of_two_numbers);
  RUN(whole_powers_are_exact);
  return failures != 0;
}
