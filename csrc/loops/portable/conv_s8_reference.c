// Every kind of int8 convolution, one output at a time.
#include "taps.h"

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
      for (prt_taps t = prt_taps_of(conv, pixel, channel); prt_next_tap(conv, &t);) {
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
