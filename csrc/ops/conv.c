// Convolutions and dense layers: (input, weights, bias, [scales,] attributes, output).
#include "conv.h"

#include "args.h"

enum { INPUT, WEIGHTS, BIAS, SCALES };

static prt_axis read_axis(const packrt_call *call, const prt_conv_geometry *attrs, int32_t axis) {
  prt_axis read = {1, 1, 1, attrs->strides[axis], attrs->dilations[axis], attrs->padding[axis]};
  if (prt_arg(call, INPUT)->rank == 4) {
    read.input = prt_dim(call, INPUT, 1 + axis);
    read.output = prt_dim(call, call->count - 1, 1 + axis);
    read.taps = prt_dim(call, WEIGHTS, 1 + axis);
  } else if (axis == 1) {
    read.input = prt_dim(call, INPUT, 0);
    read.output = prt_dim(call, call->count - 1, 0);
  }
  return read;
}

static prt_conv read_conv(const packrt_call *call, prt_conv_kind kind, prt_conv_format format) {
  bool quantized = format != PRT_CONV_FLOAT;
  const prt_conv_geometry *attrs = prt_data(call, call->count - 2);
  int32_t last = prt_arg(call, INPUT)->rank - 1;
  prt_conv conv = {
      .kind = kind,
      .quantized = quantized,
      .folded = format == PRT_CONV_INT8_FOLDED,
      .batches = last == 3 ? prt_dim(call, INPUT, 0) : 1,
      .y = read_axis(call, attrs, 0),
      .x = read_axis(call, attrs, 1),
      .input_channels = prt_dim(call, INPUT, last),
      .output_channels = prt_dim(call, call->count - 1, last),
      .groups = attrs->groups,
      .input = prt_data(call, INPUT),
      .weights = prt_data(call, WEIGHTS),
      .bias = prt_elements(call, BIAS) ? prt_data(call, BIAS) : NULL,
      .output = prt_data(call, call->count - 1),
  };
  if (quantized) {
    const prt_conv_s8_attrs *more = (const prt_conv_s8_attrs *)attrs;
    conv.input_zero_point = more->input_zero_point;
    conv.weight_zero_point = more->weight_zero_point;
    conv.range = more->range;
    int32_t numbers = prt_elements(call, SCALES);
    conv.scales = numbers ? prt_data(call, SCALES) : NULL;
    conv.scale_step = numbers > 2;
  } else {
    memcpy(&conv.bounds, &((const prt_conv_f32_attrs *)attrs)->bounds, sizeof conv.bounds);
  }
  return conv;
}

static packrt_status check_shapes(const packrt_call *call, const prt_conv *conv) {
  int32_t last = prt_arg(call, INPUT)->rank - 1;
  int32_t channels = conv->output_channels;
  PRT_REQUIRE(call, prt_valid_axis(&conv->y) && prt_valid_axis(&conv->x),
              "a window, strides and padding in range");
  PRT_REQUIRE(
      call,
      conv->groups > 0 && conv->input_channels % conv->groups == 0 && channels % conv->groups == 0,
      "groups that divide the channels");
  int32_t depth = conv->input_channels / conv->groups;
  bool depthwise = conv->kind == PRT_CONV_DEPTHWISE;
  PRT_REQUIRE(call,
              prt_dim(call, WEIGHTS, 0) == (depthwise ? depth : channels) &&
                  prt_dim(call, WEIGHTS, last) == (depthwise ? channels : depth) &&
                  (!depthwise || depth == 1),
              "weights that fit the channels");
  PRT_REQUIRE(call, last != 3 || prt_dim(call, call->count - 1, 0) == conv->batches,
              "as many outputs as inputs in a batch");
  PRT_REQUIRE(call, !prt_elements(call, BIAS) || prt_elements(call, BIAS) == channels,
              "a bias for each channel, or none");
  return PACKRT_OK;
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
  int32_t rank = prt_arg(call, INPUT)->rank;
  PRT_REQUIRE(call,
              (rank == 2 || rank == 4) && prt_arg(call, WEIGHTS)->rank == rank &&
                  prt_arg(call, call->count - 1)->rank == rank,
              "tensors of rank 4, or of rank 2");
  PRT_REQUIRE(call,
              quantized ? PRT_HOLDS(call, call->count - 2, prt_conv_s8_attrs)
                        : PRT_HOLDS(call, call->count - 2, prt_conv_f32_attrs),
              "its attributes");
  prt_conv conv = read_conv(call, kind, format);
  PACKRT_TRY(check_shapes(call, &conv));
  if (quantized) PACKRT_TRY(check_quantization(call, &conv));
  bool constant = conv.weights && (conv.bias || !prt_elements(call, BIAS));
  prt_conv_prepare(call, loops, &conv, constant, needs);
  return PACKRT_OK;
}

packrt_status prt_run_conv_kernel(packrt_call *call, prt_conv_kind kind, prt_conv_format format,
                                  const prt_conv_loop *loops) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  if (PRT_HAS_TILINGS && call->state)
    return prt_tiled_run(call, call->state, prt_data(call, INPUT), prt_data(call, call->count - 1));
  prt_conv conv = read_conv(call, kind, format);
  return prt_conv_run(call, loops, &conv);
}
