// Which short cuts a rescale may take, at any width of vector. AVX-512 shares this.
#ifndef PRT_AVX2_RESCALE_MODE_H
#define PRT_AVX2_RESCALE_MODE_H

#include "avx2.h"

typedef enum prt_rescale_mode {
  PRT_RESCALE_POSITIVE,  // all negative values end at the lower bound
  PRT_RESCALE_SMALL,     // twice a value fits 32 bits, once it is shifted left
  PRT_RESCALE_ANY,
} prt_rescale_mode;

static inline bool prt_is_small(int64_t most_value, prt_scale scale) {
  return most_value < (int64_t)1 << (30 - prt_max(scale.shift, 0));
}

#endif
