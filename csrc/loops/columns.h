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

// What the weights' zero point adds to every sum of a pixel, given the total of its column less the
// input's zero points. It wraps, as the sums do.
static inline int32_t prt_share_of_total(const prt_conv *conv, uint32_t total) {
  return (int32_t)(total * (uint32_t)-conv->weight_zero_point);
}

static inline int32_t prt_share_of_column(const prt_conv *conv, const int8_t *column,
                                          int32_t length) {
  uint32_t total = (uint32_t)length * (uint32_t)-conv->input_zero_point;
  for (int32_t i = 0; i < length; i++) {
    const int32_t value = (int32_t)column[i];
    total += (uint32_t)value;
  }
  return prt_share_of_total(conv, total);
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
