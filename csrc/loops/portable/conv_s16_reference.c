// Every kind of convolution of int16 inputs by int8 weights, one output at a time.
#include "../sums_s16.h"
#include "taps.h"

void prt_conv_s16_reference(const prt_conv *conv) {
  int32_t pixels = conv->batches * conv->y.output * conv->x.output;
  for (int32_t pixel = 0, at = 0; pixel < pixels; pixel++) {
    for (int32_t channel = 0; channel < conv->output_channels; channel++, at++) {
      int64_t sum = 0;
      for (prt_taps t = prt_taps_of(conv, pixel, channel); prt_next_tap(conv, &t);) {
        const int16_t *input = (const int16_t *)conv->input + t.input_at;
        const int8_t *weights = (const int8_t *)conv->weights + t.weights_at;
        for (int32_t i = 0; i < t.depth; i++) sum += (int64_t)input[i] * weights[i];
      }
      prt_store_sum(conv, at, channel, sum);
    }
  }
}
