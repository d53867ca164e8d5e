// Checks of what the kernels of int16 layers take.
#ifndef PRT_CHECKS_S16_H
#define PRT_CHECKS_S16_H

#include "../loops/sums_s16.h"
#include "args.h"

static inline bool prt_are_s16_bounds(int32_t low, int32_t high) {
  return INT16_MIN <= low && low <= high && high <= INT16_MAX;
}

static inline bool prt_are_sum_scales(const prt_scale *scales, int32_t count) {
  for (int32_t i = 0; i < count; i++) {
    if (scales[i].shift > PRT_MOST_SHIFT_S16) return false;
  }
  return prt_valid_scales(scales, count);
}

#endif
