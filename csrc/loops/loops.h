// The work that kernels hand to loops. It has been checked: no loop can fail, every tensor
// has fewer than 2^31 elements, and no coordinate overflows.
#ifndef PRT_LOOPS_H
#define PRT_LOOPS_H

#include "arithmetic.h"

// How a window moves along the height or the width.
typedef struct prt_axis {
  int32_t input;
  int32_t output;
  int32_t taps;
  int32_t stride;
  int32_t dilation;
  int32_t padding;  // before the input; whatever else falls outside it is padding too
} prt_axis;

// The input coordinate that a tap reads for an output coordinate, or -1.
static inline int32_t prt_source_of(const prt_axis *axis, bool transposed, int32_t output,
                                    int32_t tap) {
  int32_t at = output * axis->stride + tap * axis->dilation - axis->padding;
  if (transposed) {
    int32_t spread = output + axis->padding - tap;
    at = spread % axis->stride == 0 ? spread / axis->stride : -1;
  }
  return at >= 0 && at < axis->input ? at : -1;
}

typedef enum prt_conv_kind {
  PRT_CONV_PLAIN,
  PRT_CONV_DEPTHWISE,
  PRT_CONV_TRANSPOSED
} prt_conv_kind;

// Images are NHWC. Weights are OHWI, or HWO if depthwise. A dense layer is a 1x1 convolution over
// an image of one row.
typedef struct prt_conv {
  prt_conv_kind kind;
  bool quantized;
  bool overlapped;  // the output runs into the input: see lead.h
  int32_t batches;
  prt_axis y;
  prt_axis x;
  int32_t input_channels;
  int32_t output_channels;
  int32_t groups;  // if depthwise, the input channels
  const void *input;
  const void *weights;
  const void *bias;  // int32 or float, or NULL
  void *output;
  // For float32.
  prt_range_f32 bounds;
  // For int8.
  int32_t input_zero_point;
  int32_t weight_zero_point;
  // The bias already holds -input_zero_point times the sum of its channel's weights, wrapping. So
  // loops multiply raw inputs, and padding counts as input_zero_point. Then there is a bias, the
  // weights' zero point is 0, and the convolution is not transposed.
  bool folded;
  bool wide_bias;           // for int16 inputs: whether the bias is int64, or would be
  const prt_scale *scales;  // NULL: the output is the int32 sums
  int32_t scale_step;       // 1 with a scale for each output channel, 0 with one for all
  prt_range_s8 range;
} prt_conv;

static inline bool prt_is_pointwise(const prt_axis *axis) {
  return axis->taps == 1 && axis->stride == 1 && axis->padding == 0 && axis->input == axis->output;
}

// Whether it is a matrix times one vector.
bool prt_is_one_row(const prt_conv *conv);

typedef struct prt_pool2d {
  bool average;  // or else the maximum
  int32_t batches;
  prt_axis y;
  prt_axis x;
  int32_t channels;
  const void *input;
  void *output;
  prt_range_f32 bounds;
  prt_range_s8 range;
} prt_pool2d;

// `count` results, from inputs that step by so many elements.
typedef struct prt_row {
  const void *a;
  const void *b;
  void *output;
  int32_t a_step;
  int32_t b_step;
  int32_t count;
} prt_row;

// One pixel of a bilinear resize, and the four around it: above left and right, then below.
typedef struct prt_blend {
  int32_t corners[4];
  int32_t output;
  int32_t channels;
  int32_t weights[2];
} prt_blend;

// [rows, depth] times [depth, columns].
typedef struct prt_matmul_f32 {
  const float *a;
  const float *b;
  float *output;
  int32_t rows;
  int32_t depth;
  int32_t columns;
} prt_matmul_f32;

// The plain loops, which define the results.
void prt_conv_s8_reference(const prt_conv *conv);
void prt_conv_s16_reference(const prt_conv *conv);
void prt_conv_f32_reference(const prt_conv *conv);
void prt_pool_s8_reference(const prt_pool2d *pool);
void prt_pool_s8_halves_up(const prt_pool2d *pool);
void prt_pool_s16_reference(const prt_pool2d *pool);
void prt_pool_f32_reference(const prt_pool2d *pool);
void prt_add_s8_reference(const prt_binary_s8_attrs *add, const prt_row *row);

#endif
