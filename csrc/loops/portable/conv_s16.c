// Convolutions of int16 inputs by int8 weights, one output pixel at a time. Products are added up
// in 32 bits for as long as that cannot overflow.
#include "../columns.h"
#include "../dsp/dsp.h"
#include "../sums_s16.h"
#include "direct.h"
#include "narrow.h"
#include "portable.h"

enum { BLOCK = 4, DEPTHWISE_BLOCK = 32, MOST_NARROW_PRODUCTS = 496, FEWEST_PAIRED_PRODUCTS = 8 };

// For four output channels, whose weights are `apart` elements apart.
PRT_NEVER_INLINE void add_products(const int16_t *x, const int8_t *w, ptrdiff_t apart,
                                   int32_t count, int64_t sums[BLOCK]) {
  for (int32_t run; count; count -= run, x += run, w += run) {
    run = prt_min(count, MOST_NARROW_PRODUCTS);
    int32_t parts[BLOCK] = {0};
    ptrdiff_t done = 0;
#if PRT_HAS_DSP
    done = run < FEWEST_PAIRED_PRODUCTS ? 0 : run & ~3;
    if (done) prt_dsp_sum_products_s16(x, w, apart, done / 4, parts);
#endif
    for (ptrdiff_t i = done; i < run; i++) {
      parts[0] += x[i] * w[i];
      parts[1] += x[i] * w[i + apart];
      parts[2] += x[i] * w[i + 2 * apart];
      parts[3] += x[i] * w[i + 3 * apart];
    }
#pragma GCC unroll 4
    for (int i = 0; i < BLOCK; i++) sums[i] += parts[i];
  }
}

static void conv_pixel(const prt_conv *conv, const prt_window *window, ptrdiff_t at) {
  const int32_t depth = conv->input_channels / conv->groups;
  const ptrdiff_t length = prt_column_length(conv);
  const bool unbroken = window->input_step == depth && window->weights_step == depth;
  const int32_t run = unbroken ? window->columns : 1;
  for (int32_t group = 0, channel = 0; group < conv->groups; group++) {
    const int16_t *input = (const int16_t *)conv->input + window->input + group * depth;
    for (int32_t left = conv->output_channels / conv->groups, count; left; left -= count) {
      count = left >= BLOCK ? BLOCK : 1;
      const int8_t *weights = (const int8_t *)conv->weights + channel * length + window->weights;
      int64_t sums[BLOCK] = {0};
      for (int32_t row = 0; row < window->rows; row++) {
        for (int32_t tap = 0; tap < window->columns; tap += run) {
          add_products(input + (row * window->input_row_step + tap * window->input_step),
                       weights + (row * window->weights_row_step + tap * window->weights_step),
                       count == BLOCK ? length : 0, run * depth, sums);
        }
      }
      for (int32_t i = 0; i < count; i++, channel++)
        prt_store_sum(conv, at + channel, channel, sums[i]);
    }
  }
}

static void depthwise_pixel(const prt_conv *conv, const prt_window *window, ptrdiff_t at) {
  const int32_t copies = conv->output_channels / conv->groups;
  for (int32_t first = 0, count; first < conv->output_channels; first += count) {
    count = prt_min(conv->output_channels - first, DEPTHWISE_BLOCK);
    int32_t sums[DEPTHWISE_BLOCK] = {0};
    for (int32_t row = 0; row < window->rows; row++) {
      for (int32_t tap = 0; tap < window->columns; tap++) {
        const int16_t *x =
            (const int16_t *)conv->input +
            (window->input + row * window->input_row_step + tap * window->input_step);
        const int8_t *w =
            (const int8_t *)conv->weights + first +
            (window->weights + row * window->weights_row_step + tap * window->weights_step);
        if (copies == 1) {
          for (int32_t i = 0; i < count; i++) sums[i] += x[first + i] * w[i];
        } else {
          for (int32_t i = 0; i < count; i++) sums[i] += x[(first + i) / copies] * w[i];
        }
      }
    }
    for (int32_t i = 0; i < count; i++) prt_store_sum(conv, at + first + i, first + i, sums[i]);
  }
}

bool prt_takes_conv_s16(const prt_conv *conv, bool has_scratch) {
  (void)has_scratch;
  return conv->kind != PRT_CONV_DEPTHWISE || conv->y.taps * conv->x.taps <= MOST_NARROW_PRODUCTS;
}

void prt_conv_s16_portable(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_for_each_window(conv, conv->kind == PRT_CONV_DEPTHWISE ? depthwise_pixel : conv_pixel);
}
