// float32 convolutions, one output pixel at a time.
#include "direct.h"
#include "portable.h"

enum { BLOCK = 4 };

static void finish(const prt_conv *conv, float *output) {
  const float *bias = conv->bias;
  const prt_range_f32 bounds = conv->bounds;
  for (int32_t i = 0; i < conv->output_channels; i++)
    output[i] = prt_finish_f32(bias ? output[i] + bias[i] : output[i], bounds);
}

// Four output channels, whose weights are `apart` elements apart.
static void four_sums(const prt_window *window, const float *input, const float *weights,
                      ptrdiff_t apart, int32_t depth, float *output) {
  float sums[BLOCK] = {0};
  for (int32_t row = 0; row < window->rows; row++) {
    for (int32_t tap = 0; tap < window->columns; tap++) {
      const float *x = input + (row * window->input_row_step + tap * window->input_step);
      const float *w = weights + (row * window->weights_row_step + tap * window->weights_step);
      for (int32_t i = 0; i < depth; i++) {
        sums[0] += x[i] * w[i];
        sums[1] += x[i] * w[i + apart];
        sums[2] += x[i] * w[i + 2 * apart];
        sums[3] += x[i] * w[i + 3 * apart];
      }
    }
  }
  output[0] = sums[0];
  if (apart) memcpy(output, sums, sizeof sums);
}

static void conv_pixel(const prt_conv *conv, const prt_window *window, ptrdiff_t at) {
  const int32_t depth = conv->input_channels / conv->groups;
  const int32_t channels = conv->output_channels / conv->groups;
  const ptrdiff_t length = (ptrdiff_t)conv->y.taps * conv->x.taps * depth;
  float *output = (float *)conv->output + at;
  for (ptrdiff_t group = 0, channel = 0; group < conv->groups; group++) {
    const float *input = (const float *)conv->input + window->input + group * depth;
    for (int32_t left = channels, count; left; left -= count, channel += count) {
      count = left >= BLOCK && length ? BLOCK : 1;
      four_sums(window, input, (const float *)conv->weights + channel * length + window->weights,
                count == BLOCK ? length : 0, depth, output + channel);
    }
  }
  finish(conv, output);
}

static void depthwise_pixel(const prt_conv *conv, const prt_window *window, ptrdiff_t at) {
  const ptrdiff_t channels = conv->output_channels;
  const ptrdiff_t copies = channels / conv->groups;
  float *restrict output = (float *)conv->output + at;
  for (ptrdiff_t i = 0; i < channels; i++) output[i] = 0;
  for (int32_t row = 0; row < window->rows; row++) {
    for (int32_t tap = 0; tap < window->columns; tap++) {
      const float *x = (const float *)conv->input +
                       (window->input + row * window->input_row_step + tap * window->input_step);
      const float *w =
          (const float *)conv->weights +
          (window->weights + row * window->weights_row_step + tap * window->weights_step);
      if (copies == 1) {
        for (ptrdiff_t i = 0; i < channels; i++) output[i] += x[i] * w[i];
      } else {
        for (ptrdiff_t i = 0; i < channels; i++) output[i] += x[i / copies] * w[i];
      }
    }
  }
  finish(conv, output);
}

void prt_conv_f32_portable(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_for_each_window(conv, conv->kind == PRT_CONV_DEPTHWISE ? depthwise_pixel : conv_pixel);
}
