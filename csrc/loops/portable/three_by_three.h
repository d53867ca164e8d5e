// What the loops for 3x3 depthwise convolutions share. They keep a few channels' weights at hand
// while they cross the image. At its sides they skip a column of the window. At its top and bottom
// they move the window inside, and the weights the other way, with zeros coming in.
#ifndef PRT_THREE_BY_THREE_H
#define PRT_THREE_BY_THREE_H

#include "../loops.h"

// Output rows whose windows are moved alike.
typedef struct prt_band {
  int32_t rows;
  int32_t first_input;  // the top row of the first window, once moved
  int32_t first_tap;    // the row of weights that meets it, which may lie outside them
} prt_band;

static inline prt_band prt_band_from(const prt_axis *y, int32_t output) {
  const int32_t top = output * y->stride - y->padding;
  const int32_t moved = prt_min(prt_max(top, 0), y->input - 3);
  const int32_t inside = prt_min((y->input - 3 - moved) / y->stride + 1, y->output - output);
  return (prt_band){moved == top ? inside : 1, moved, moved - top};
}

// The input column of the last pixel's last tap.
static inline int32_t prt_last_column(const prt_axis *x) {
  return (x->output - 1) * x->stride - x->padding + 2;
}

// For channels whose scale does not suit a loop. `bias` is not folded.
void prt_depthwise_3x3_slowly(const prt_conv *conv, int32_t channel, int32_t bias);

#endif
