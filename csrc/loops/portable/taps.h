// What the reference convolutions share.
#ifndef PRT_TAPS_H
#define PRT_TAPS_H

#include "../loops.h"

// One output's progress through the taps that fall inside the image.
typedef struct prt_taps {
  int32_t batch, y, x, channel;
  int32_t next;
  int32_t depth;
  size_t input_at;
  size_t weights_at;
} prt_taps;

static inline prt_taps prt_taps_of(const prt_conv *conv, int32_t pixel, int32_t channel) {
  int32_t row = pixel / conv->x.output;
  return (prt_taps){.batch = row / conv->y.output,
                    .y = row % conv->y.output,
                    .x = pixel % conv->x.output,
                    .channel = channel,
                    .depth = conv->input_channels / conv->groups};
}

// Moves to the next tap. False after the last.
bool prt_next_tap(const prt_conv *conv, prt_taps *t);

#endif
