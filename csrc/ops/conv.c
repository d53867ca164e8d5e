// Convolutions and dense layers: (input, weights, bias, [scales,] attributes, output).
#include "conv.h"

#include "conv_args.h"
#include "slide.h"

// Field by field: a small C library's memset would take longer than a small layer. A loop reads
// only the bounds or only the range.
static void read_conv(const packrt_call *call, prt_conv_kind kind, prt_conv_format format,
                      prt_conv *conv) {
  bool quantized = format != PRT_CONV_FLOAT;
  const void *attrs = prt_data(call, call->count - 2);
  prt_read_conv(call, kind, quantized, format == PRT_CONV_INT8_FOLDED, conv);
  conv->overlapped = conv->wide_bias = false;
  conv->input_zero_point = conv->weight_zero_point = conv->scale_step = 0;
  conv->scales = NULL;
  if (quantized) {
    const prt_conv_s8_attrs *more = (const prt_conv_s8_attrs *)attrs;
    conv->input_zero_point = more->input_zero_point;
    conv->weight_zero_point = more->weight_zero_point;
    conv->range = more->range;
    int32_t numbers = prt_elements(call, SCALES);
    if (numbers) conv->scales = prt_data(call, SCALES);
    conv->scale_step = numbers > 2;
  } else {
    memcpy(&conv->bounds, &((const prt_conv_f32_attrs *)attrs)->bounds, sizeof conv->bounds);
  }
}

static packrt_status check_quantization(const packrt_call *call, const prt_conv *conv) {
  int32_t numbers = prt_elements(call, SCALES);
  PACKRT_TRY(prt_check_tensor(call, call->count - 1, numbers ? PRT_INT8 : PRT_INT32));
  PRT_REQUIRE(call,
              numbers % 2 == 0 && (numbers <= 2 || numbers / 2 == conv->output_channels) &&
                  (!numbers || prt_valid_scales(conv->scales, numbers / 2)),
              "one valid scale, one for each channel, or none");
  PRT_REQUIRE(call,
              prt_is_s8(conv->input_zero_point) && prt_is_s8(conv->weight_zero_point) &&
                  prt_valid_range(&conv->range),
              "zero points and bounds within int8");
  PRT_REQUIRE(call, !conv->folded || (prt_elements(call, BIAS) && !conv->weight_zero_point),
              "a bias, and weights with no zero point");
  return PACKRT_OK;
}

packrt_status prt_prepare_conv_kernel(const packrt_call *call, packrt_needs *needs,
                                      prt_conv_kind kind, prt_conv_format format,
                                      const prt_conv_loop *loops) {
  bool quantized = format != PRT_CONV_FLOAT;
  PRT_SIGNATURE(int8_types, PRT_INT8, PRT_INT8, PRT_INT32, PRT_ATTRS, PRT_ATTRS,
                PRT_INT8 | PRT_INT32);
  PRT_SIGNATURE(float_types, PRT_FLOAT32, PRT_FLOAT32, PRT_FLOAT32, PRT_ATTRS, PRT_FLOAT32);
  PACKRT_TRY(prt_check_tensors(call, quantized ? int8_types : float_types));
  PACKRT_TRY(prt_check_conv_ranks(call));
  PRT_REQUIRE(call,
              quantized ? PRT_HOLDS(call, call->count - 2, prt_conv_s8_attrs)
                        : PRT_HOLDS(call, call->count - 2, prt_conv_f32_attrs),
              "its attributes");
  prt_conv conv;
  read_conv(call, kind, format, &conv);
  PACKRT_TRY(prt_check_conv_shapes(call, &conv));
  if (quantized) PACKRT_TRY(check_quantization(call, &conv));
  PRT_REQUIRE(call, prt_choose_conv(loops, &conv, prt_conv_scratch_bytes(&conv) > 0)->run,
              "shapes whose loop was linked, or an export with all loops");
  bool constant = conv.weights && (conv.bias || !prt_elements(call, BIAS));
  prt_conv_prepare(call, loops, &conv, constant, needs);
  prt_promise_conv(call, &conv, needs);
  return PACKRT_OK;
}

// Tiles and threads keep to no order, but they come with a heap, which can hold the input aside.
static inline packrt_status run_tiled(packrt_call *call) {
  const void *input = prt_data(call, INPUT);
  void *output = prt_data(call, call->count - 1);
  if (input != output) return prt_tiled_run(call, call->state, input, output);
  size_t bytes = packrt_tensor_bytes(prt_arg(call, INPUT));
  void *aside = packrt_scratch_alloc(call, bytes);
  if (!aside) return PACKRT_NO_MEMORY;
  packrt_status status = prt_tiled_run(call, call->state, memcpy(aside, input, bytes), output);
  packrt_scratch_free(call, aside);
  return status;
}

packrt_status prt_run_conv_kernel(packrt_call *call, prt_conv_kind kind, prt_conv_format format,
                                  const prt_conv_loop *loops) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  if (PRT_HAS_TILINGS && call->state) return run_tiled(call);
  prt_conv conv;
  read_conv(call, kind, format, &conv);
  prt_slide_conv(call, &conv);
  return prt_conv_run(call, loops, &conv);
}
