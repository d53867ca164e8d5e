// An int8 depthwise convolution, around a loop over the channels of one pixel.
#ifndef PRT_DEPTHWISE_H
#define PRT_DEPTHWISE_H

#include "narrow.h"
#include "window.h"

enum { PRT_STRIP_CHANNELS = 32 };

// Neighbouring channels of one pixel: a multiple of four, each with an input channel of its own.
typedef struct prt_depthwise_strip {
  prt_window window;
  const int8_t *input;  // at the first channel and the window's first tap, like the weights
  const int8_t *weights;
  int8_t *output;
  const prt_scale *scales;
  int32_t scale_step;
  int32_t channels;
  int32_t input_zero_point;
  int32_t zero_point;
  int32_t bias[PRT_STRIP_CHANNELS];  // not folded, so padding can be left out
} prt_depthwise_strip;

PRT_ALWAYS_INLINE void prt_store_four(int8_t *output, const prt_scale *scales, ptrdiff_t scale_step,
                                      int32_t zero_point, const int32_t sums[4]) {
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) output[i] = prt_narrow(sums[i], scales + i * scale_step, zero_point);
}

void prt_run_depthwise(const prt_conv *conv, void (*loop)(const prt_depthwise_strip *strip));

#endif
