// Weights that stand for float32 ones, and are stored as int8 or float16.
#ifndef PRT_COMPACT_H
#define PRT_COMPACT_H

#include "loops.h"

typedef struct prt_compact_weights {
  const void *values;
  const float *scales;  // NULL for float16
  int32_t scale_step;   // 1 with a scale for each output channel, 0 with one for all
  int32_t zero_point;
} prt_compact_weights;

// Writes `count` weights from index `first` on. The first belongs to the output channel `channel`,
// and each further one to the next channel if `depthwise`, or else to the same.
void prt_widen_weights(const prt_compact_weights *weights, ptrdiff_t first, int32_t count,
                       int32_t channel, bool depthwise, float *widened);

// The same for all the weights of a convolution.
void prt_widen_all_weights(const prt_conv *conv, const prt_compact_weights *weights,
                           float *widened);

// Gives the bytes that prt_conv_f32_portable gives with the widened weights.
void prt_conv_f32_compact(const prt_conv *conv, const prt_compact_weights *weights);

#endif
