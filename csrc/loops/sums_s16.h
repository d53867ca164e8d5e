// From the 64-bit sums of int16 products to int16 results.
#ifndef PRT_SUMS_S16_H
#define PRT_SUMS_S16_H

#include "loops.h"

enum { PRT_MOST_SHIFT_S16 = 14 };

// Rounds once, with the multiplier cut to 16 bits so that a sum of 48 bits has room.
static inline int32_t prt_rescale_wide_sum(int64_t sum, prt_scale scale) {
  const uint32_t multiplier = (uint32_t)prt_min(((scale.multiplier >> 15) + 1) >> 1, INT16_MAX);
  const int64_t halves =
      (int64_t)((uint64_t)sum * multiplier) >> (PRT_MOST_SHIFT_S16 - scale.shift);
  return (int32_t)((halves >> 1) + (halves & 1));
}

// What follows a product, channel by channel.
typedef struct prt_finish_s16 {
  const void *bias;  // or NULL
  bool wide_bias;  // int64. With int32, sums wrap to 32 bits and round twice, as those of int8 do.
  const prt_scale *scales;
  int32_t scale_step;
  prt_bounds bounds;
} prt_finish_s16;

static inline int16_t prt_finish_sum(const prt_finish_s16 *finish, int32_t channel, int64_t sum) {
  const prt_scale scale = finish->scales[channel * finish->scale_step];
  int32_t value;
  if (finish->wide_bias) {
    const uint64_t bias = finish->bias ? ((const uint64_t *)finish->bias)[channel] : 0;
    value = prt_rescale_wide_sum((int64_t)((uint64_t)sum + bias), scale);
  } else {
    const int32_t bias = finish->bias ? ((const int32_t *)finish->bias)[channel] : 0;
    value = prt_rescale(prt_wrapping_add((int32_t)sum, bias), scale);
  }
  return (int16_t)prt_min(prt_max(value, finish->bounds.low), finish->bounds.high);
}

// Writes element `at` of a convolution's output: int16, or with no scales the sum itself.
static inline void prt_store_sum(const prt_conv *conv, ptrdiff_t at, int32_t channel, int64_t sum) {
  const prt_finish_s16 finish = {conv->bias,
                                 conv->wide_bias,
                                 conv->scales,
                                 conv->scale_step,
                                 {conv->range.low, conv->range.high}};
  if (conv->scales) {
    ((int16_t *)conv->output)[at] = prt_finish_sum(&finish, channel, sum);
  } else {
    ((int64_t *)conv->output)[at] = sum;
  }
}

#endif
