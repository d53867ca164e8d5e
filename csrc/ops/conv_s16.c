// Convolutions and dense layers with int16 inputs and int8 weights, and what narrows their sums.
#include "checks_s16.h"
#include "conv_args.h"
#include "slide.h"

enum { ATTRS = SCALES + 1, OUTPUT };

static bool has_scales_for(const packrt_call *call, int32_t index, int32_t channels) {
  int32_t numbers = prt_elements(call, index);
  return (numbers == 2 || (numbers && prt_is_product(numbers, channels, 2, 1))) &&
         prt_are_sum_scales(prt_data(call, index), numbers / 2);
}

static prt_conv read_conv(const packrt_call *call, prt_conv_kind kind) {
  const prt_conv_s16_attrs *attrs = prt_data(call, ATTRS);
  prt_conv conv = {0};
  prt_read_conv(call, kind, true, false, &conv);
  conv.wide_bias = prt_type_of(prt_arg(call, BIAS)) == PRT_INT64;
  conv.scales = prt_elements(call, SCALES) ? prt_data(call, SCALES) : NULL;
  conv.scale_step = prt_elements(call, SCALES) > 2;
  conv.range = (prt_range_s8){0, attrs->bounds.low, attrs->bounds.high};
  return conv;
}

static packrt_status prepare(const packrt_call *call, packrt_needs *needs, prt_conv_kind kind) {
  PRT_SIGNATURE(types, PRT_INT16, PRT_INT8, PRT_INT32 | PRT_INT64, PRT_ATTRS, PRT_ATTRS,
                PRT_INT16 | PRT_INT64);
  PACKRT_TRY(prt_check_tensors(call, types));
  PACKRT_TRY(prt_check_conv_ranks(call));
  PRT_REQUIRE(call, PRT_HOLDS(call, ATTRS, prt_conv_s16_attrs), "its attributes");
  prt_conv conv = read_conv(call, kind);
  PACKRT_TRY(prt_check_conv_shapes(call, &conv));
  PACKRT_TRY(prt_check_tensor(call, OUTPUT, conv.scales ? PRT_INT16 : PRT_INT64));
  PRT_REQUIRE(
      call,
      conv.scales ? has_scales_for(call, SCALES, conv.output_channels) : !prt_elements(call, BIAS),
      "one valid scale, one for each channel, or neither scales nor a bias");
  PRT_REQUIRE(call, prt_are_s16_bounds(conv.range.low, conv.range.high), "bounds within int16");
  prt_promise_conv(call, &conv, needs);
  return PACKRT_OK;
}

static packrt_status run(packrt_call *call, prt_conv_kind kind) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  prt_conv conv = read_conv(call, kind);
  prt_slide_conv(call, &conv);
  const prt_conv_loop *loop = prt_conv_s16_loops;
  while (!prt_runs_on_stored_weights(loop, &conv, false)) loop++;
  loop->run(&conv, NULL);
  return PACKRT_OK;
}

#define DEFINE_CONV(name, kind)                                                       \
  packrt_status packrt_prepare_##name(const packrt_call *call, packrt_needs *needs) { \
    return prepare(call, needs, kind);                                                \
  }                                                                                   \
  packrt_status packrt_op_##name(packrt_call *call) { return run(call, kind); }

DEFINE_CONV(conv2d_s16, PRT_CONV_PLAIN)
DEFINE_CONV(depthwise_conv2d_s16, PRT_CONV_DEPTHWISE)
DEFINE_CONV(transpose_conv2d_s16, PRT_CONV_TRANSPOSED)

// (int64 sums, bias, scales, attributes, output). Channels go along the last axis.
enum { SUMS, SUMS_BIAS, SUMS_SCALES, SUMS_ATTRS, SUMS_OUTPUT };

static int32_t channels_of_sums(const packrt_call *call) {
  return prt_dim(call, SUMS, prt_arg(call, SUMS)->rank - 1);
}

packrt_status packrt_prepare_narrow_sums_s16(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_INT64, PRT_INT32 | PRT_INT64, PRT_ATTRS, PRT_ATTRS, PRT_INT16);
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(
      call,
      prt_arg(call, SUMS)->rank && prt_elements(call, SUMS) == prt_elements(call, SUMS_OUTPUT),
      "an output of the input's size");
  int32_t biases = prt_elements(call, SUMS_BIAS);
  PRT_REQUIRE(call, !biases || biases == channels_of_sums(call),
              "a bias for each channel, or none");
  PRT_REQUIRE(call, has_scales_for(call, SUMS_SCALES, channels_of_sums(call)),
              "one valid scale, or one for each channel");
  const prt_narrow_sums_attrs *attrs = prt_data(call, SUMS_ATTRS);
  PRT_REQUIRE(call,
              PRT_HOLDS(call, SUMS_ATTRS, prt_narrow_sums_attrs) &&
                  prt_are_s16_bounds(attrs->bounds.low, attrs->bounds.high),
              "bounds within int16");
  return PACKRT_OK;
}

packrt_status packrt_op_narrow_sums_s16(packrt_call *call) {
  const prt_finish_s16 finish = {
      .bias = prt_elements(call, SUMS_BIAS) ? prt_data(call, SUMS_BIAS) : NULL,
      .wide_bias = prt_type_of(prt_arg(call, SUMS_BIAS)) == PRT_INT64,
      .scales = prt_data(call, SUMS_SCALES),
      .scale_step = prt_elements(call, SUMS_SCALES) > 2,
      .bounds = ((const prt_narrow_sums_attrs *)prt_data(call, SUMS_ATTRS))->bounds};
  const int64_t *sums = prt_data(call, SUMS);
  int16_t *output = prt_data(call, SUMS_OUTPUT);
  const int32_t channels = channels_of_sums(call);
  for (int32_t left = prt_elements(call, SUMS); left; left -= channels) {
    for (int32_t i = 0; i < channels; i++) *output++ = prt_finish_sum(&finish, i, *sums++);
  }
  return PACKRT_OK;
}
