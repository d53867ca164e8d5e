// An int8 depthwise convolution, around a loop over the channels of a few pixels.
#ifndef PRT_DEPTHWISE_H
#define PRT_DEPTHWISE_H

#include "narrow.h"
#include "window.h"

enum { PRT_STRIP_CHANNELS = 32 };

typedef struct prt_four_channels {
  int32_t bias[4];  // not folded, so padding can be left out
  prt_factor factors[4];
} prt_four_channels;

// Neighbouring channels, each with an input channel of its own, of pixels in a row whose windows
// have the same taps. Outputs are as far apart as a channel's weights.
typedef struct prt_depthwise_strip {
  prt_window window;
  const int8_t *input;  // at the first channel and the window's first tap, like the weights
  const int8_t *weights;
  int8_t *output;
  int32_t pixels;
  ptrdiff_t pixel_step;  // in the input
  int32_t channels;
  int32_t input_zero_point;
  int32_t nudge;
  prt_four_channels fours[PRT_STRIP_CHANNELS / 4];
  int32_t weight_zero_point;
} prt_depthwise_strip;

PRT_ALWAYS_INLINE void prt_store_four(int8_t *restrict output, const prt_four_channels *four,
                                      int32_t nudge, const int32_t sums[4]) {
  output[0] = prt_narrow_usual(sums[0], four->factors[0], nudge);
  output[1] = prt_narrow_usual(sums[1], four->factors[1], nudge);
  output[2] = prt_narrow_usual(sums[2], four->factors[2], nudge);
  output[3] = prt_narrow_usual(sums[3], four->factors[3], nudge);
}

// `channels` is a multiple of four.
typedef void (*prt_depthwise_loop)(const prt_depthwise_strip *strip);

// With no loop, it takes one channel at a time.
void prt_run_depthwise(const prt_conv *conv, prt_depthwise_loop loop);

#endif
