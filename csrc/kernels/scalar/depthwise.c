#include "depthwise.h"

#include "../columns.h"
#include "scalar.h"

static int32_t unfolded_bias(const prt_conv *conv, int32_t channel) {
  int32_t bias = conv->bias ? ((const int32_t *)conv->bias)[channel] : 0;
  if (!conv->folded) return bias;
  return prt_add_weights(bias, conv->input_zero_point, (const int8_t *)conv->weights + channel,
                         (ptrdiff_t)conv->y.taps * conv->x.taps, conv->output_channels);
}

// For what the loops of four leave: any channel, with any zero point of the weights.
PRT_NEVER_INLINE void one_channel(const prt_depthwise_strip *s, int32_t weight_zero_point) {
  const prt_window *window = &s->window;
  int32_t sum = s->bias[0];
  for (int32_t row = 0; row < window->rows; row++) {
    const int8_t *x = s->input + row * window->input_row_step;
    const int8_t *w = s->weights + row * window->weights_row_step;
    for (int32_t tap = 0; tap < window->columns; tap++) {
      sum = prt_wrapping_add(sum, (x[tap * window->input_step] - s->input_zero_point) *
                                      (w[tap * window->weights_step] - weight_zero_point));
    }
  }
  *s->output = prt_narrow(sum, s->scales, s->zero_point);
}

static void run_strip(const prt_conv *conv, int32_t first, prt_depthwise_strip *s,
                      void (*loop)(const prt_depthwise_strip *strip)) {
  const int32_t channels = conv->output_channels;
  const int8_t *input = (const int8_t *)conv->input + first / (channels / conv->groups);
  const int8_t *weights = (const int8_t *)conv->weights + first;
  ptrdiff_t at = first;
  for (int32_t batch = 0; batch < conv->batches; batch++) {
    for (int32_t y = 0; y < conv->y.output; y++) {
      const prt_span rows = prt_span_of(&conv->y, y);
      for (int32_t x = 0; x < conv->x.output; x++, at += channels) {
        prt_place_window(conv, batch, rows, prt_span_of(&conv->x, x), channels, &s->window);
        s->input = input + s->window.input;
        s->weights = weights + s->window.weights;
        s->output = (int8_t *)conv->output + at;
        if (s->channels > 1) {
          loop(s);
        } else {
          one_channel(s, conv->weight_zero_point);
        }
      }
    }
  }
}

void prt_run_depthwise(const prt_conv *conv, void (*loop)(const prt_depthwise_strip *strip)) {
  const bool by_fours = conv->output_channels == conv->groups && !conv->weight_zero_point;
  prt_depthwise_strip s = {.window = prt_start_window(conv, conv->output_channels),
                           .scale_step = conv->scale_step,
                           .input_zero_point = conv->input_zero_point,
                           .zero_point = conv->range.zero_point};
  for (int32_t first = 0; first < conv->output_channels; first += s.channels) {
    int32_t left = conv->output_channels - first;
    s.channels = by_fours && left >= 4 ? prt_min(left & ~3, PRT_STRIP_CHANNELS) : 1;
    s.scales = conv->scales + first * conv->scale_step;
    for (int32_t i = 0; i < s.channels; i++) s.bias[i] = unfolded_bias(conv, first + i);
    run_strip(conv, first, &s, loop);
  }
  prt_apply_bounds(conv->output, prt_output_pixels(conv) * conv->output_channels, &conv->range);
}

static void four_at_a_time(const prt_depthwise_strip *s) {
  const prt_window window = s->window;
  const int32_t zero_point = s->input_zero_point;
  for (int32_t first = 0; first < s->channels; first += 4) {
    int32_t sums[4] = {s->bias[first], s->bias[first + 1], s->bias[first + 2], s->bias[first + 3]};
    for (int32_t row = 0; row < window.rows; row++) {
      const int8_t *x = s->input + first + row * window.input_row_step;
      const int8_t *w = s->weights + first + row * window.weights_row_step;
      for (int32_t tap = 0; tap < window.columns; tap++) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) {
          sums[i] = prt_wrapping_add(sums[i], (x[tap * window.input_step + i] - zero_point) *
                                                  w[tap * window.weights_step + i]);
        }
      }
    }
    prt_store_four(s->output + first, s->scales + first * s->scale_step, s->scale_step,
                   s->zero_point, sums);
  }
}

bool prt_takes_depthwise(const prt_conv *conv, bool has_scratch) {
  (void)has_scratch;
  return conv->scales != NULL;
}

void prt_depthwise_s8_portable(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_run_depthwise(conv, four_at_a_time);
}
