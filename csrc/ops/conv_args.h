// What the kernels of convolutions and dense layers share. Their arguments are (input, weights,
// bias, [scales,] attributes, output), and their attributes start with a prt_conv_geometry.
#ifndef PRT_CONV_ARGS_H
#define PRT_CONV_ARGS_H

#include "../loops/tables.h"
#include "args.h"

enum { INPUT, WEIGHTS, BIAS, SCALES };

static inline prt_axis prt_read_conv_axis(const packrt_call *call, const prt_conv_geometry *attrs,
                                          int32_t axis) {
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

// Sets everything but the scales, zero points and bounds.
static inline void prt_read_conv(const packrt_call *call, prt_conv_kind kind, bool quantized,
                                 bool folded, prt_conv *conv) {
  const prt_conv_geometry *attrs = prt_data(call, call->count - 2);
  int32_t last = prt_arg(call, INPUT)->rank - 1;
  conv->kind = kind;
  conv->quantized = quantized;
  conv->folded = folded;
  conv->batches = last == 3 ? prt_dim(call, INPUT, 0) : 1;
  conv->y = prt_read_conv_axis(call, attrs, 0);
  conv->x = prt_read_conv_axis(call, attrs, 1);
  conv->input_channels = prt_dim(call, INPUT, last);
  conv->output_channels = prt_dim(call, call->count - 1, last);
  conv->groups = attrs->groups;
  conv->input = prt_data(call, INPUT);
  conv->weights = prt_data(call, WEIGHTS);
  conv->bias = prt_elements(call, BIAS) ? prt_data(call, BIAS) : NULL;
  conv->output = prt_data(call, call->count - 1);
}

static inline packrt_status prt_check_conv_ranks(const packrt_call *call) {
  int32_t rank = prt_arg(call, INPUT)->rank;
  PRT_REQUIRE(call,
              (rank == 2 || rank == 4) && prt_arg(call, WEIGHTS)->rank == rank &&
                  prt_arg(call, call->count - 1)->rank == rank,
              "tensors of rank 4, or of rank 2");
  return PACKRT_OK;
}

static inline packrt_status prt_check_conv_shapes(const packrt_call *call, const prt_conv *conv) {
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

#endif
