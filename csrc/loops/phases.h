// Any convolution as plain ones with one group. A transposed convolution has a phase for each
// remainder of its strides, which writes every stride-th output from every stride-th tap.
#ifndef PRT_PHASES_H
#define PRT_PHASES_H

#include "loops.h"

typedef struct prt_phase_axis {
  prt_axis window;    // `taps` and `output` may be 0, and `padding` may be negative
  int32_t first_tap;  // tap t of the window is tap first_tap + t * tap_step of the weights
  int32_t tap_step;
  int32_t first_output;
  int32_t output_step;
} prt_phase_axis;

static inline int32_t prt_phase_count(const prt_conv *conv, const prt_axis *axis) {
  return conv->kind == PRT_CONV_TRANSPOSED ? prt_min(axis->stride, axis->output) : 1;
}

static inline prt_phase_axis prt_phase_of(const prt_conv *conv, const prt_axis *axis,
                                          int32_t phase) {
  if (conv->kind != PRT_CONV_TRANSPOSED) return (prt_phase_axis){*axis, 0, 1, 0, 1};
  int32_t stride = axis->stride;
  int32_t lowest_tap = (phase + axis->padding) % stride;
  int32_t taps = (axis->taps - lowest_tap + stride - 1) / stride;
  prt_axis window = {axis->input, (axis->output - phase + stride - 1) / stride, taps, 1,
                     1,           taps - 1 - (phase + axis->padding) / stride};
  return (prt_phase_axis){window, lowest_tap + (taps - 1) * stride, -stride, phase, stride};
}

#endif
