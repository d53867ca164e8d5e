// The taps of a convolution's window that fall inside the image.
#ifndef PRT_WINDOW_H
#define PRT_WINDOW_H

#include "../loops.h"

typedef struct prt_span {
  int32_t first_tap;
  int32_t taps;
  int32_t first_input;
} prt_span;

// All zeros if there are none.
static inline prt_span prt_span_of(const prt_axis *axis, int32_t output) {
  prt_span span = {0, axis->taps, output * axis->stride - axis->padding};
  for (; span.taps && span.first_input < 0; span.first_input += axis->dilation) {
    span.first_tap++;
    span.taps--;
  }
  while (span.taps && span.first_input + (span.taps - 1) * axis->dilation >= axis->input)
    span.taps--;
  return span.taps ? span : (prt_span){0, 0, 0};
}

// One output pixel's taps, in elements of the input and of one output channel's weights.
typedef struct prt_window {
  int32_t rows, columns;
  ptrdiff_t input, input_row_step, input_step;
  ptrdiff_t weights, weights_row_step, weights_step;
} prt_window;

// Sets the steps, which are the same for every pixel. Weights have `depth` elements for each tap.
static inline prt_window prt_start_window(const prt_conv *conv, int32_t depth) {
  // A dilation beyond the image is never stepped over.
  return (prt_window){
      .input_row_step = (ptrdiff_t)prt_min(conv->y.dilation, conv->y.input) * conv->x.input *
                        conv->input_channels,
      .input_step = (ptrdiff_t)prt_min(conv->x.dilation, conv->x.input) * conv->input_channels,
      .weights_row_step = (ptrdiff_t)conv->x.taps * depth,
      .weights_step = depth};
}

static inline void prt_place_window(const prt_conv *conv, int32_t batch, prt_span y, prt_span x,
                                    int32_t depth, prt_window *window) {
  window->rows = x.taps ? y.taps : 0;
  window->columns = x.taps;
  window->input =
      ((ptrdiff_t)(batch * conv->y.input + y.first_input) * conv->x.input + x.first_input) *
      conv->input_channels;
  window->weights = (ptrdiff_t)(y.first_tap * conv->x.taps + x.first_tap) * depth;
}

// A window of one column is turned on its side, so that an inner loop has taps to go through.
static inline prt_window prt_with_long_rows(prt_window window) {
  if (window.columns != 1 || !window.rows) return window;
  window.columns = window.rows;
  window.rows = 1;
  window.input_step = window.input_row_step;
  window.weights_step = window.weights_row_step;
  return window;
}

#endif
