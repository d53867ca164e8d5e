// A plain convolution with one group as a matrix product. An output pixel's column is the input
// under its window, in the order of an output channel's weights.
#ifndef PRT_COLUMNS_H
#define PRT_COLUMNS_H

#include "loops.h"

static inline int32_t prt_column_length(const prt_conv *conv) {
  return conv->y.taps * conv->x.taps * (conv->input_channels / conv->groups);
}

static inline int32_t prt_output_pixels(const prt_conv *conv) {
  return conv->batches * conv->y.output * conv->x.output;
}

// Whether the input's pixels are the columns already.
static inline bool prt_is_matrix_product(const prt_conv *conv) {
  return conv->groups == 1 && prt_is_pointwise(&conv->y) && prt_is_pointwise(&conv->x);
}

// An output pixel. The first is all zeros.
typedef struct prt_cursor {
  int32_t batch, y, x;
} prt_cursor;

static inline void prt_advance(const prt_conv *conv, prt_cursor *at) {
  if (++at->x < conv->x.output) return;
  at->x = 0;
  if (++at->y < conv->y.output) return;
  at->y = 0;
  at->batch++;
}

// Writes the pixel's int8 column, with the input's zero point for padding, and advances.
void prt_gather_column(const prt_conv *conv, prt_cursor *at, int8_t *column);

#endif
