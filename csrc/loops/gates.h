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

#endif
