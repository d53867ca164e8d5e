// Any plain or transposed int8 convolution, and dense layers: one pixel by four channels.
#include "../columns.h"
#include "direct.h"
#include "narrow.h"
#include "portable.h"

enum { BLOCK = 4 };

PRT_ALWAYS_INLINE void accumulate(const int8_t *x, int32_t zero_point, const int8_t *w0,
                                  ptrdiff_t apart, ptrdiff_t count, uint32_t sums[BLOCK]) {
  const int8_t *w1 = w0 + apart;
  const int8_t *w2 = w1 + apart;
  const int8_t *w3 = w2 + apart;
  uint32_t s0 = sums[0];
  uint32_t s1 = sums[1];
  uint32_t s2 = sums[2];
  uint32_t s3 = sums[3];
#define STEP(i)                        \
  {                                    \
    int32_t value = x[i] - zero_point; \
    s0 += (uint32_t)(value * w0[i]);   \
    s1 += (uint32_t)(value * w1[i]);   \
    s2 += (uint32_t)(value * w2[i]);   \
    s3 += (uint32_t)(value * w3[i]);   \
    PRT_SETTLE(s0, s1);                \
    PRT_SETTLE(s2, s3);                \
  }
  ptrdiff_t rest = PRT_UNROLLS ? count & 7 : count;
  for (const int8_t *end = x + (count - rest); x != end;
       x += 8, w0 += 8, w1 += 8, w2 += 8, w3 += 8) {
    STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7)
  }
  for (ptrdiff_t i = 0; i < rest; i++) STEP(i)
  sums[0] = s0;
  sums[1] = s1;
  sums[2] = s2;
  sums[3] = s3;
}

PRT_NEVER_INLINE void add_products(const int8_t *x, int32_t zero_point, const int8_t *w,
                                   ptrdiff_t apart, ptrdiff_t count, uint32_t sums[BLOCK]) {
  if (PRT_UNROLLS && !zero_point) {
    accumulate(x, 0, w, apart, count, sums);
  } else {
    accumulate(x, zero_point, w, apart, count, sums);
  }
}

// What the weights' zero point takes from every sum of a group.
static uint32_t zero_point_share(const prt_conv *conv, const prt_window *window,
                                 const int8_t *input, int32_t depth) {
  uint32_t sum = 0;
  for (int32_t row = 0; conv->weight_zero_point && row < window->rows; row++) {
    for (int32_t tap = 0; tap < window->columns; tap++) {
      const int8_t *x = input + (row * window->input_row_step + tap * window->input_step);
      for (int32_t i = 0; i < depth; i++) sum += (uint32_t)(x[i] - conv->input_zero_point);
    }
  }
  return sum * (uint32_t)conv->weight_zero_point;
}

static void conv_pixel(const prt_conv *conv, const prt_window *window, ptrdiff_t at) {
  const int32_t depth = conv->input_channels / conv->groups;
  const ptrdiff_t length = prt_column_length(conv);
  const int32_t *bias = conv->bias;
  // A folded bias suits raw inputs, but only if no tap is left out.
  const bool whole = window->rows == conv->y.taps && window->columns == conv->x.taps;
  const bool unfold = conv->folded && !whole;
  const int32_t zero_point = conv->folded && whole ? 0 : conv->input_zero_point;
  const bool unbroken = window->input_step == depth && window->weights_step == depth;
  const int32_t run = unbroken ? window->columns : 1;
  for (ptrdiff_t group = 0, channel = 0; group < conv->groups; group++) {
    const int8_t *input = (const int8_t *)conv->input + window->input + group * depth;
    const uint32_t share = zero_point_share(conv, window, input, depth);
    for (int32_t left = conv->output_channels / conv->groups; left;) {
      const int32_t count = left >= BLOCK ? BLOCK : 1;
      const int8_t *weights = (const int8_t *)conv->weights + channel * length;
      uint32_t sums[BLOCK] = {-share, -share, -share, -share};
      for (int32_t row = 0; row < window->rows; row++) {
        for (int32_t tap = 0; tap < window->columns; tap += run) {
          add_products(
              input + (row * window->input_row_step + tap * window->input_step), zero_point,
              weights +
                  (window->weights + row * window->weights_row_step + tap * window->weights_step),
              count == BLOCK ? length : 0, (ptrdiff_t)run * depth, sums);
        }
      }
      for (int32_t i = 0; i < count; i++, channel++, left--) {
        int32_t sum = prt_wrapping_add((int32_t)sums[i], bias ? bias[channel] : 0);
        if (unfold) sum = prt_add_weights(sum, zero_point, weights + i * length, length, 1);
        if (conv->scales) {
          ((int8_t *)conv->output)[at + channel] =
              prt_narrow(sum, conv->scales + channel * conv->scale_step, conv->range.zero_point);
        } else {
          ((int32_t *)conv->output)[at + channel] = sum;
        }
      }
    }
  }
}

void prt_direct_s8_portable(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_for_each_window(conv, conv_pixel);
  if (conv->scales)
    prt_apply_bounds(conv->output, prt_output_pixels(conv) * conv->output_channels, &conv->range);
}
