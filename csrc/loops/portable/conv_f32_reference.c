// Every kind of float32 convolution, one output at a time.
#include "taps.h"

void prt_conv_f32_reference(const prt_conv *conv) {
  int32_t pixels = conv->batches * conv->y.output * conv->x.output;
  float *output = conv->output;
  for (int32_t pixel = 0; pixel < pixels; pixel++) {
    for (int32_t channel = 0; channel < conv->output_channels; channel++) {
      float sum = 0;
      for (prt_taps t = prt_taps_of(conv, pixel, channel); prt_next_tap(conv, &t);) {
        const float *input = (const float *)conv->input + t.input_at;
        const float *weights = (const float *)conv->weights + t.weights_at;
        for (int32_t i = 0; i < t.depth; i++) sum += input[i] * weights[i];
      }
      if (conv->bias) sum += ((const float *)conv->bias)[channel];
      *output++ = prt_finish_f32(sum, conv->bounds);
    }
  }
}
