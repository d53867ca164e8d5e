// Float functions that are a kernel each, so that each links alone: (input, output).
#include "../loops/elementary.h"
#include "../loops/wide.h"
#include "unary.h"

static packrt_status prepare(const packrt_call *call, packrt_needs *needs) {
  PRT_SIGNATURE(types, PRT_FLOAT32, PRT_FLOAT32);
  return prt_prepare_unary(call, needs, types);
}

#define DEFINE_LOOP(name, result)                            \
  static void name(const packrt_call *call) {                \
    PRT_MAP(call, float, float, prt_with_plain_nan(result)); \
  }                                                          \
  PRT_DEFINE_WIDE(name, (const packrt_call *call), (call))

#define DEFINE_KERNEL(name, loop)                                                     \
  packrt_status packrt_prepare_##name(const packrt_call *call, packrt_needs *needs) { \
    return prepare(call, needs);                                                      \
  }                                                                                   \
  packrt_status packrt_op_##name(packrt_call *call) {                                 \
    (loop)(call);                                                                     \
    return PACKRT_OK;                                                                 \
  }

// `result` is an expression of the input's element `x`.
#define DEFINE_FLOAT_FUNCTION(name, result) \
  DEFINE_LOOP(name, result)                 \
  DEFINE_KERNEL(name, wide_##name)

DEFINE_FLOAT_FUNCTION(absolute_f32, __builtin_fabsf(x))
DEFINE_FLOAT_FUNCTION(sign_f32, (float)((x > 0) - (x < 0)))
DEFINE_FLOAT_FUNCTION(floor_f32, prt_floor(x))
DEFINE_FLOAT_FUNCTION(ceil_f32, prt_ceil(x))
DEFINE_FLOAT_FUNCTION(round_to_even_f32, prt_round(x))
DEFINE_FLOAT_FUNCTION(sqrt_f32, prt_sqrt(x))
DEFINE_FLOAT_FUNCTION(rsqrt_f32, 1 / prt_sqrt(x))
DEFINE_FLOAT_FUNCTION(exp_f32, prt_exp(x))
DEFINE_FLOAT_FUNCTION(log_f32, prt_log(x))
DEFINE_FLOAT_FUNCTION(erf_f32, prt_erf(x))
DEFINE_FLOAT_FUNCTION(elu_f32, prt_elu(x))
DEFINE_FLOAT_FUNCTION(silu_f32, prt_silu(x))
DEFINE_FLOAT_FUNCTION(softplus_f32, prt_softplus(x))
DEFINE_FLOAT_FUNCTION(gelu_f32, prt_gelu(x))
DEFINE_FLOAT_FUNCTION(gelu_tanh_f32, prt_gelu_tanh(x))

// ---- Sines and cosines. Only loops over small angles vectorise; the others give the same bytes.

static bool has_only_small_angles(const packrt_call *call) {
  const float *angles = prt_data(call, 0);
  int32_t small = 0;
  int32_t count = prt_elements(call, 0);
  for (int32_t i = 0; i < count; i++) small += __builtin_fabsf(angles[i]) < PRT_LARGE_ANGLE;
  return small == count;
}

DEFINE_LOOP(small_sines, prt_sin_of_small(__builtin_fabsf(x), prt_quarters_for_sin(x)))
DEFINE_LOOP(small_cosines, prt_sin_of_small(__builtin_fabsf(x), 1))

static void any_sines(const packrt_call *call) { PRT_MAP(call, float, float, prt_sin(x)); }
static void any_cosines(const packrt_call *call) { PRT_MAP(call, float, float, prt_cos(x)); }

DEFINE_KERNEL(sin_f32, has_only_small_angles(call) ? wide_small_sines : any_sines)
DEFINE_KERNEL(cos_f32, has_only_small_angles(call) ? wide_small_cosines : any_cosines)
