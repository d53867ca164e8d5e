// Every kind of convolution, one output at a time.
#include "../kernels.h"

// One output's progress through the taps that fall inside the image.
typedef struct taps {
  int32_t batch, y, x, channel;
  int32_t next;
  int32_t depth;
  size_t input_at;
  size_t weights_at;
} taps;

static taps taps_of(const prt_conv *conv, int32_t pixel, int32_t channel) {
  int32_t row = pixel / conv->x.output;
  return (taps){.batch = row / conv->y.output,
                .y = row % conv->y.output,
                .x = pixel % conv->x.output,
                .channel = channel,
                .depth = conv->input_channels / conv->groups};
}

static bool next_tap(const prt_conv *conv, taps *t) {
  bool transposed = conv->kind == PRT_CONV_TRANSPOSED;
  int32_t count = conv->y.taps * conv->x.taps;
  while (t->next < count) {
    int32_t tap = t->next++;
    int32_t y = prt_source_of(&conv->y, transposed, t->y, tap / conv->x.taps);
    int32_t x = prt_source_of(&conv->x, transposed, t->x, tap % conv->x.taps);
    if (y < 0 || x < 0) continue;
    int32_t group = t->channel / (conv->output_channels / conv->groups);
    int32_t pixel = (t->batch * conv->y.input + y) * conv->x.input + x;
    int32_t input_at = pixel * conv->input_channels + group * t->depth;
    int32_t weights_at = conv->kind == PRT_CONV_DEPTHWISE ? tap * conv->output_channels + t->channel
                                                          : (t->channel * count + tap) * t->depth;
    t->input_at = (size_t)input_at;
    t->weights_at = (size_t)weights_at;
    return true;
  }
  return false;
}

// The bias as it was before any folding.
static int32_t plain_bias(const prt_conv *conv, int32_t channel) {
  uint32_t bias = conv->bias ? ((const uint32_t *)conv->bias)[channel] : 0;
  int32_t count = conv->y.taps * conv->x.taps * (conv->input_channels / conv->groups);
  for (int32_t i = 0; conv->folded && i < count; i++) {
    int32_t at = conv->kind == PRT_CONV_DEPTHWISE ? i * conv->output_channels + channel
                                                  : channel * count + i;
    bias += (uint32_t)(conv->input_zero_point * ((const int8_t *)conv->weights)[at]);
  }
  return (int32_t)bias;
}

void prt_conv_s8_reference(const prt_conv *conv) {
  int32_t pixels = conv->batches * conv->y.output * conv->x.output;
  for (int32_t channel = 0; channel < conv->output_channels; channel++) {
    int32_t bias = plain_bias(conv, channel);
    for (int32_t pixel = 0; pixel < pixels; pixel++) {
      int32_t at = pixel * conv->output_channels + channel;
      int32_t sum = bias;
      for (taps t = taps_of(conv, pixel, channel); next_tap(conv, &t);) {
        const int8_t *input = (const int8_t *)conv->input + t.input_at;
        const int8_t *weights = (const int8_t *)conv->weights + t.weights_at;
        for (int32_t i = 0; i < t.depth; i++) {
          sum = prt_wrapping_add(
              sum, (input[i] - conv->input_zero_point) * (weights[i] - conv->weight_zero_point));
        }
      }
      if (conv->scales) {
        sum = prt_rescale(sum, conv->scales[channel * conv->scale_step]);
        ((int8_t *)conv->output)[at] = (int8_t)prt_finish_s8(sum, conv->range);
      } else {
        ((int32_t *)conv->output)[at] = sum;
      }
    }
  }
}

void prt_conv_f32_reference(const prt_conv *conv) {
  int32_t pixels = conv->batches * conv->y.output * conv->x.output;
  float *output = conv->output;
  for (int32_t pixel = 0; pixel < pixels; pixel++) {
    for (int32_t channel = 0; channel < conv->output_channels; channel++) {
      float sum = 0;
      for (taps t = taps_of(conv, pixel, channel); next_tap(conv, &t);) {
        const float *input = (const float *)conv->input + t.input_at;
        const float *weights = (const float *)conv->weights + t.weights_at;
        for (int32_t i = 0; i < t.depth; i++) sum += input[i] * weights[i];
      }
      if (conv->bias) sum += ((const float *)conv->bias)[channel];
      *output++ = prt_finish_f32(sum, conv->bounds);
    }
  }
}
