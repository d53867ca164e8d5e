// float32 convolutions and dense layers whose weights are stored as int8 or float16. A host widens
// them at start-up and takes the float32 loops. A microcontroller widens a few at a time.
#include "../core/bytes.h"
#include "../loops/avx2/avx2.h"
#include "../loops/compact.h"
#include "../loops/mve/mve.h"
#include "conv_args.h"

enum { ATTRS = SCALES + 1 };

#if PRT_HAS_TILINGS || defined(PACKRT_HOSTED)
#define WIDENS_AT_START 1
#else
#define WIDENS_AT_START 0
#endif

static prt_conv read_conv(const packrt_call *call, prt_conv_kind kind) {
  const prt_conv_f32_compact_attrs *attrs = prt_data(call, ATTRS);
  prt_conv conv = {0};
  prt_read_conv(call, kind, false, false, &conv);
  memcpy(&conv.bounds, &attrs->bounds, sizeof conv.bounds);
  return conv;
}

static prt_compact_weights read_weights(const packrt_call *call) {
  const prt_conv_f32_compact_attrs *attrs = prt_data(call, ATTRS);
  const int32_t scales = prt_elements(call, SCALES);
  return (prt_compact_weights){prt_data(call, WEIGHTS), scales ? prt_data(call, SCALES) : NULL,
                               scales > 1, attrs->weight_zero_point};
}

#if PRT_HAS_AVX2
static bool is_quicker_as_stored(const packrt_call *call, const prt_conv *conv) {
  const prt_compact_weights weights = read_weights(call);
  return prt_elements(call, SCALES) && !weights.zero_point && prt_cpu_has_avx2() &&
         prt_avx2_takes_dense(conv, false);
}
#endif

#if WIDENS_AT_START
typedef struct widened {
  const float *weights;
  const void *packed;  // for a tiling, or NULL
} widened;

static const prt_conv_loop *loops_for(prt_conv_kind kind) {
  return kind == PRT_CONV_DEPTHWISE ? prt_depthwise_f32_loops : prt_conv_f32_loops;
}

static void widen(const packrt_call *call, prt_conv conv, packrt_needs *needs) {
  const prt_compact_weights weights = read_weights(call);
  const size_t count = (size_t)prt_elements(call, WEIGHTS);
  widened *state = weights.values ? packrt_keep(call, sizeof *state) : NULL;
  float *floats = state ? packrt_keep(call, prt_multiply(count, sizeof(float))) : NULL;
  if (!floats) return;
  prt_widen_all_weights(&conv, &weights, floats);
  conv.weights = floats;
  prt_conv_prepare(call, loops_for(conv.kind), &conv, conv.bias || !prt_elements(call, BIAS),
                   needs);
  *state = (widened){floats, needs->state};
  needs->state = state;
}

static packrt_status run_widened(packrt_call *call, prt_conv *conv) {
  const widened *state = call->state;
  if (PRT_HAS_TILINGS && state->packed)
    return prt_tiled_run(call, state->packed, conv->input, conv->output);
  conv->weights = state->weights;
  return prt_conv_run(call, loops_for(conv->kind), conv);
}
#endif

static packrt_status prepare(const packrt_call *call, packrt_needs *needs, prt_conv_kind kind) {
  PRT_SIGNATURE(types, PRT_FLOAT32, PRT_INT8 | PRT_FLOAT16, PRT_FLOAT32, PRT_FLOAT32 | PRT_CONSTANT,
                PRT_ATTRS, PRT_FLOAT32);
  PACKRT_TRY(prt_check_tensors(call, types));
  PACKRT_TRY(prt_check_conv_ranks(call));
  PRT_REQUIRE(call, PRT_HOLDS(call, ATTRS, prt_conv_f32_compact_attrs), "its attributes");
  const prt_conv conv = read_conv(call, kind);
  PACKRT_TRY(prt_check_conv_shapes(call, &conv));
  const int32_t scales = prt_elements(call, SCALES);
  PRT_REQUIRE(call,
              prt_type_of(prt_arg(call, WEIGHTS)) == PRT_FLOAT16
                  ? !scales
                  : scales && (scales == 1 || scales == conv.output_channels),
              "one scale or one for each channel of int8 weights, and none for float16");
  PRT_REQUIRE(call, prt_is_s8(read_weights(call).zero_point), "a zero point within int8");
#if PRT_HAS_AVX2
  if (is_quicker_as_stored(call, &conv)) return PACKRT_OK;
#endif
#if WIDENS_AT_START
  widen(call, conv, needs);
#else
  (void)needs;
#endif
  return PACKRT_OK;
}

static packrt_status run(packrt_call *call, prt_conv_kind kind) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  prt_conv conv = read_conv(call, kind);
#if WIDENS_AT_START
  if (call->state) return run_widened(call, &conv);
#endif
  const prt_compact_weights weights = read_weights(call);
#if PRT_HAS_AVX2
  if (is_quicker_as_stored(call, &conv)) {
    prt_avx2_dense_f32_compact(&conv, &weights);
    return PACKRT_OK;
  }
#elif PRT_HAS_MVE_FLOATS
  if (prt_mve_conv_f32_compact(&conv, &weights)) return PACKRT_OK;
#endif
  prt_conv_f32_compact(&conv, &weights);
  return PACKRT_OK;
}

#define DEFINE_CONV(name, kind)                                                       \
  packrt_status packrt_prepare_##name(const packrt_call *call, packrt_needs *needs) { \
    return prepare(call, needs, kind);                                                \
  }                                                                                   \
  packrt_status packrt_op_##name(packrt_call *call) { return run(call, kind); }

DEFINE_CONV(conv2d_f32_compact, PRT_CONV_PLAIN)
DEFINE_CONV(depthwise_conv2d_f32_compact, PRT_CONV_DEPTHWISE)
DEFINE_CONV(transpose_conv2d_f32_compact, PRT_CONV_TRANSPOSED)
