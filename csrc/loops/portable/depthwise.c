#include "depthwise.h"

#include "../columns.h"
#include "portable.h"

enum { MOST_NEIGHBOURS = 3 };

static int32_t unfolded_bias(const prt_conv *conv, int32_t channel) {
  int32_t bias = conv->bias ? ((const int32_t *)conv->bias)[channel] : 0;
  if (!conv->folded) return bias;
  return prt_add_weights(bias, conv->input_zero_point, (const int8_t *)conv->weights + channel,
                         (ptrdiff_t)conv->y.taps * conv->x.taps, conv->output_channels);
}

// For what the loops of four leave: any channel, with any scale and zero point of the weights.
PRT_NEVER_INLINE void one_channel(const prt_conv *conv, int32_t channel,
                                  const prt_depthwise_strip *s) {
  const prt_window window = s->window;
  const prt_scale *scale = conv->scales + channel * conv->scale_step;
  for (int32_t pixel = 0; pixel < s->pixels; pixel++) {
    int32_t sum = s->fours[0].bias[0];
    for (int32_t row = 0; row < window.rows; row++) {
      const int8_t *x = s->input + pixel * s->pixel_step + row * window.input_row_step;
      const int8_t *w = s->weights + row * window.weights_row_step;
      for (int32_t tap = 0; tap < window.columns; tap++) {
        sum = prt_wrapping_add(sum, (x[tap * window.input_step] - s->input_zero_point) *
                                        (w[tap * window.weights_step] - conv->weight_zero_point));
      }
    }
    s->output[pixel * window.weights_step] = prt_narrow(sum, scale, conv->range.zero_point);
  }
}

// How many outputs from this one on have the same taps inside the image, at least.
static int32_t alike(const prt_axis *axis, int32_t output, prt_span span) {
  if (span.taps < axis->taps || !span.taps) return 1;
  int32_t room = axis->input - 1 - (span.first_input + (span.taps - 1) * axis->dilation);
  return prt_min(room / axis->stride + 1, axis->output - output);
}

// Without a loop, the strip is one channel.
static void run_strip(const prt_conv *conv, int32_t first, prt_depthwise_strip *s,
                      prt_depthwise_loop loop) {
  const int32_t channels = conv->output_channels;
  const int8_t *input = (const int8_t *)conv->input + first / (channels / conv->groups);
  const int8_t *weights = (const int8_t *)conv->weights + first;
  ptrdiff_t at = first;
  for (int32_t batch = 0; batch < conv->batches; batch++) {
    for (int32_t y = 0; y < conv->y.output; y++) {
      const prt_span rows = prt_span_of(&conv->y, y);
      for (int32_t x = 0; x < conv->x.output; x += s->pixels, at += s->pixels * channels) {
        const prt_span columns = prt_span_of(&conv->x, x);
        prt_place_window(conv, batch, rows, columns, channels, &s->window);
        s->pixels = alike(&conv->x, x, columns);
        s->input = input + s->window.input;
        s->weights = weights + s->window.weights;
        s->output = (int8_t *)conv->output + at;
        if (loop) {
          loop(s);
        } else {
          one_channel(conv, first, s);
        }
      }
    }
  }
}

// An image one pixel wide is the same in memory as one that is a pixel high, whose strips are long.
static void lengthen_strips(prt_conv *conv) {
  if (conv->x.input != 1 || !prt_is_pointwise(&conv->x)) return;
  const prt_axis single = conv->x;
  conv->x = conv->y;
  conv->y = single;
}

static bool meets_padding(const prt_axis *axis) {
  return axis->padding || prt_span_of(axis, axis->output - 1).taps < axis->taps;
}

// A folded bias has taken the input's zero point off every tap. If none meets padding, that stands.
static void drop_zero_point(prt_conv *conv) {
  if (!conv->folded || meets_padding(&conv->y) || meets_padding(&conv->x)) return;
  conv->folded = false;
  conv->input_zero_point = 0;
}

void prt_run_depthwise(const prt_conv *given, prt_depthwise_loop loop) {
  prt_conv simplified = *given;
  lengthen_strips(&simplified);
  drop_zero_point(&simplified);
  const prt_conv *conv = &simplified;
  const int32_t channels = conv->output_channels;
  const bool in_fours = channels == conv->groups && loop;
  prt_depthwise_strip s;
  s.window = prt_start_window(conv, channels);
  s.pixel_step = (ptrdiff_t)prt_min(conv->x.stride, conv->x.input) * conv->input_channels;
  s.input_zero_point = conv->input_zero_point;
  s.weight_zero_point = conv->weight_zero_point;
  s.nudge = prt_nudge_of(conv->range.zero_point);
  // No channel is done twice, since its output may have run over its input.
  for (int32_t first = 0; first < channels; first += prt_max(s.channels, 1)) {
    int32_t count = 0;
    for (; count < prt_min(channels - first, in_fours ? PRT_STRIP_CHANNELS : 1); count++) {
      prt_scale scale = conv->scales[(first + count) * conv->scale_step];
      s.fours[count >> 2].bias[count & 3] = unfolded_bias(conv, first + count);
      if (!prt_is_usual(scale)) break;
      s.fours[count >> 2].factors[count & 3] = prt_factor_of(scale);
    }
    s.channels = count & ~3;
    run_strip(conv, first, &s, s.channels ? loop : NULL);
  }
  prt_apply_bounds(conv->output, prt_output_pixels(conv) * channels, &conv->range);
}

// The biases of four channels, with what the input's zero point adds for the taps of this window.
PRT_ALWAYS_INLINE void fold_window(const prt_depthwise_strip *s, const prt_window *window,
                                   int32_t first, int32_t biases[4]) {
  int32_t totals[4] = {0};
  for (int32_t row = 0; s->input_zero_point && row < window->rows; row++) {
    const int8_t *w = s->weights + first + row * window->weights_row_step;
    for (int32_t tap = 0; tap < window->columns; tap++) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; i++) totals[i] += w[tap * window->weights_step + i];
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++)
    biases[i] = prt_wrapping_add(s->fours[first / 4].bias[i], totals[i] * -s->input_zero_point);
}

// Four channels of `count` neighbouring pixels, which share each load of a weight.
PRT_ALWAYS_INLINE void sum_neighbours(const prt_depthwise_strip *s, const prt_window *window,
                                      int32_t first, const int32_t biases[4], int32_t pixel,
                                      int count) {
  int32_t sums[MOST_NEIGHBOURS][4];
#pragma GCC unroll 16
  for (int i = 0; i < 4 * count; i++) sums[i / 4][i % 4] = biases[i % 4];
  int32_t row = 0;
  do {
    const int8_t *x = s->input + first + pixel * s->pixel_step + row * window->input_row_step;
    const int8_t *w = s->weights + first + row * window->weights_row_step;
    const ptrdiff_t end = window->columns * window->weights_step;
    ptrdiff_t in_x = 0;
    ptrdiff_t in_w = 0;
    do {
#pragma GCC unroll 16
      for (int i = 0; i < 4 * count; i++) {
        const int channel = i / count;
        int32_t *sum = &sums[i % count][channel];
        *sum = prt_wrapping_add(*sum,
                                x[in_x + i % count * s->pixel_step + channel] * w[in_w + channel]);
        PRT_SETTLE_ONE(*sum);
      }
      in_x += window->input_step;
      in_w += window->weights_step;
    } while (in_w != end);
  } while (++row < window->rows);
  const prt_four_channels *four = &s->fours[first / 4];
  const ptrdiff_t step = s->window.weights_step;
  const int32_t nudge = s->nudge;
  int8_t *restrict output = s->output + first + pixel * step;
#pragma GCC unroll 16
  for (int i = 0; i < 4 * count; i++) {
    output[i % count * step + i / count] =
        prt_narrow_usual(sums[i % count][i / count], four->factors[i / count], nudge);
  }
}

// For a CPU with registers enough. The window has taps, and there are enough pixels for one group.
PRT_NEVER_INLINE void sum_in_groups(const prt_depthwise_strip *s) {
  const prt_window window = prt_with_long_rows(s->window);
  for (int32_t first = 0; first < s->channels; first += 4) {
    int32_t biases[4];
    fold_window(s, &window, first, biases);
    int32_t pixel = 0;
    for (; pixel + MOST_NEIGHBOURS <= s->pixels; pixel += MOST_NEIGHBOURS)
      sum_neighbours(s, &window, first, biases, pixel, MOST_NEIGHBOURS);
    for (; pixel < s->pixels; pixel++) sum_neighbours(s, &window, first, biases, pixel, 1);
  }
}

PRT_ALWAYS_INLINE void sum_fours(const prt_depthwise_strip *s, int32_t weight_zero_point) {
  const prt_window window = prt_with_long_rows(s->window);
  const int32_t zero_point = s->input_zero_point;
  for (int32_t pixel = 0; pixel < s->pixels; pixel++) {
    const int8_t *input = s->input + pixel * s->pixel_step;
    int8_t *output = s->output + pixel * s->window.weights_step;
    const prt_four_channels *four = s->fours;
    for (int32_t first = 0; first < s->channels; first += 4, four++) {
      int32_t sums[4] = {four->bias[0], four->bias[1], four->bias[2], four->bias[3]};
      for (int32_t row = 0; row < window.rows; row++) {
        const int8_t *x = input + first + row * window.input_row_step;
        const int8_t *w = s->weights + first + row * window.weights_row_step;
        for (int32_t tap = 0; tap < window.columns; tap++) {
#pragma GCC unroll 4
          for (int i = 0; i < 4; i++) {
            sums[i] = prt_wrapping_add(sums[i],
                                       (x[tap * window.input_step + i] - zero_point) *
                                           (w[tap * window.weights_step + i] - weight_zero_point));
          }
        }
      }
      prt_store_four(output + first, four, s->nudge, sums);
    }
  }
}

static void symmetric_fours(const prt_depthwise_strip *s) {
  if (PRT_HAS_MANY_REGISTERS && s->window.rows && s->pixels >= MOST_NEIGHBOURS) {
    sum_in_groups(s);
  } else {
    sum_fours(s, 0);
  }
}

static void asymmetric_fours(const prt_depthwise_strip *s) { sum_fours(s, s->weight_zero_point); }

bool prt_takes_depthwise(const prt_conv *conv, bool has_scratch) {
  (void)has_scratch;
  return conv->scales != NULL;
}

void prt_depthwise_s8_portable(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_run_depthwise(conv, conv->weight_zero_point ? NULL : symmetric_fours);
}

void prt_depthwise_s8_asymmetric_portable(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_run_depthwise(conv, asymmetric_fours);
}
