// A 3x3 depthwise convolution, one channel at a time. Inputs are multiplied as they are, with the
// zero point in the bias, so a column of padding has the zero point for its values.
#include "../columns.h"
#include "narrow.h"
#include "portable.h"
#include "three_by_three.h"

typedef struct three {
  int32_t top, middle, bottom;
} three;

// One channel of a band.
typedef struct channel_band {
  three weights[3];  // for each column
  int32_t bias;
  prt_factor factor;
  const int8_t *input;
  int8_t *output;
  int32_t rows;
} channel_band;

PRT_ALWAYS_INLINE three column_at(const int8_t *top, ptrdiff_t line) {
  const int8_t *middle = top + line;
  return (three){*top, *middle, middle[line]};
}

PRT_ALWAYS_INLINE int32_t plus_column(int32_t sum, three x, three w) {
  return prt_wrapping_add(sum, x.top * w.top + x.middle * w.middle + x.bottom * w.bottom);
}

// With a stride of 1, each column is loaded once, and goes into the sums of three pixels.
PRT_ALWAYS_INLINE void run_band(const prt_conv *conv, const channel_band *given, bool slides) {
  const channel_band b = *given;
  const ptrdiff_t step = conv->output_channels;
  const ptrdiff_t line = conv->x.input * step;
  const int32_t nudge = prt_nudge_of(conv->range.zero_point);
  const bool skips_last = prt_last_column(&conv->x) == conv->x.input;
  const ptrdiff_t whole = (conv->x.output - skips_last) * step;
  const three padding = {conv->input_zero_point, conv->input_zero_point, conv->input_zero_point};
  const int32_t after_padding = plus_column(b.bias, padding, b.weights[0]);
  const int32_t of_last_padding = plus_column(0, padding, b.weights[2]);
  int8_t *output = b.output;
  for (int32_t row = 0; row < b.rows; row++) {
    const int8_t *input = b.input + row * conv->y.stride * line;
    // `sum` is a pixel's, less the columns from `at` on, and `next` is the following pixel's.
    int32_t sum = after_padding;
    ptrdiff_t at = 0;
    if (!conv->x.padding) {
      sum = plus_column(b.bias, column_at(input, line), b.weights[0]);
      at = step;
    }
    three x = column_at(input + at, line);
    sum = plus_column(sum, x, b.weights[1]);
    int32_t next = plus_column(b.bias, x, b.weights[0]);
    for (const int8_t *end = output + whole; output != end;) {
      at += step;
      x = column_at(input + at, line);
      *output = prt_narrow_usual(plus_column(sum, x, b.weights[2]), b.factor, nudge);
      output += step;
      if (slides) {
        sum = plus_column(next, x, b.weights[1]);
        next = plus_column(b.bias, x, b.weights[0]);
      } else if (output != end || skips_last) {
        at += step;
        sum = plus_column(plus_column(b.bias, x, b.weights[0]), column_at(input + at, line),
                          b.weights[1]);
      }
    }
    if (skips_last) {
      *output = prt_narrow_usual(prt_wrapping_add(sum, of_last_padding), b.factor, nudge);
      output += step;
    }
  }
}

PRT_NEVER_INLINE void run_band_by_ones(const prt_conv *conv, const channel_band *band) {
  run_band(conv, band, true);
}

PRT_NEVER_INLINE void run_band_by_twos(const prt_conv *conv, const channel_band *band) {
  run_band(conv, band, false);
}

// Takes the rows of weights that meet the image, and folds the zero point into the bias for them.
static void choose_weights(const prt_conv *conv, const int8_t *weights, int32_t first_tap,
                           int32_t bias, channel_band *band) {
  const ptrdiff_t step = conv->output_channels;
  int32_t total = 0;
  for (three *to = band->weights; to != band->weights + 3; to++, weights += step) {
    int32_t rows[3];
#pragma GCC unroll 3
    for (int32_t i = 0; i < 3; i++) {
      const int32_t row = first_tap + i;
      rows[i] = (uint32_t)row < 3 ? weights[row * 3 * step] - conv->weight_zero_point : 0;
      total += rows[i];
    }
    *to = (three){rows[0], rows[1], rows[2]};
  }
  band->bias = prt_wrapping_add(bias, -conv->input_zero_point * total);
}

void prt_depthwise_3x3_portable(const prt_conv *conv, void *scratch) {
  (void)scratch;
  const int32_t channels = conv->output_channels;
  for (int32_t channel = 0; channel < channels; channel++) {
    const int8_t *weights = (const int8_t *)conv->weights + channel;
    const prt_scale scale = conv->scales[channel * conv->scale_step];
    int32_t bias = conv->bias ? ((const int32_t *)conv->bias)[channel] : 0;
    if (conv->folded) bias = prt_add_weights(bias, conv->input_zero_point, weights, 9, channels);
    if (scale.multiplier && !prt_is_usual(scale)) {
      prt_depthwise_3x3_slowly(conv, channel, bias);
      continue;
    }
    channel_band run;
    // A channel that training left dead has a scale of zero: the least factor rounds all to that.
    run.factor = scale.multiplier ? prt_factor_of(scale) : (prt_factor){1U << 31, 31};
    run.output = (int8_t *)conv->output + channel;
    for (int32_t batch = 0; batch < conv->batches; batch++) {
      for (int32_t y = 0; y < conv->y.output; y += run.rows) {
        const prt_band band = prt_band_from(&conv->y, y);
        choose_weights(conv, weights, band.first_tap, bias, &run);
        run.rows = band.rows;
        run.input = (const int8_t *)conv->input + channel +
                    (batch * conv->y.input + band.first_input) * conv->x.input * channels;
        (conv->x.stride == 1 ? run_band_by_ones : run_band_by_twos)(conv, &run);
        run.output += band.rows * conv->x.output * channels;
      }
    }
  }
  prt_apply_bounds(conv->output, prt_output_pixels(conv) * channels, &conv->range);
}
