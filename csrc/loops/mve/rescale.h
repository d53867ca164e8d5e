// prt_rescale and prt_finish_s8, on four lanes.
#ifndef PRT_MVE_RESCALE_H
#define PRT_MVE_RESCALE_H

#include "assembly.h"

typedef struct prt_mve_scales {
  int32x4_t multipliers;
  int32x4_t shifts;
} prt_mve_scales;

// The bounds are less the zero point.
typedef struct prt_mve_range {
  int32x4_t low;
  int32x4_t high;
  int32_t zero_point;
} prt_mve_range;

PRT_MVE_INLINE prt_mve_scales prt_mve_spread_scale(prt_scale scale) {
  return (prt_mve_scales){vdupq_n_s32(scale.multiplier), vdupq_n_s32(scale.shift)};
}

PRT_MVE_INLINE prt_mve_range prt_mve_spread_range(prt_range_s8 range) {
  return (prt_mve_range){vdupq_n_s32(range.low - range.zero_point),
                         vdupq_n_s32(range.high - range.zero_point), range.zero_point};
}

// The last shift rounds halves up, so a negative value first loses 1. No multiplier is negative, so
// neither that nor the product can overflow.
PRT_MVE_INLINE int32x4_t prt_mve_rescale(int32x4_t values, prt_mve_scales scales) {
  const int32x4_t right = vminq_s32(scales.shifts, vdupq_n_s32(0));
  values = vqrdmulhq_s32(vshlq_s32(values, vsubq_s32(scales.shifts, right)), scales.multipliers);
  return vrshlq_s32(vaddq_s32(values, vshrq_n_s32(vandq_s32(values, right), 31)), right);
}

PRT_MVE_INLINE int32x4_t prt_mve_finish(int32x4_t values, prt_mve_range range) {
  return vaddq_n_s32(vminq_s32(vmaxq_s32(values, range.low), range.high), range.zero_point);
}

// Whether PRT_MVE_RESCALE with a `one` of 1 is right for every channel, as in nearly all real
// layers. There must be four channels or more.
bool prt_mve_only_shifts_right(const prt_conv *conv);

// The scales from channel `first` on. If all channels share one, that is `count` copies in `room`.
static inline const prt_scale *prt_mve_scales_for_lanes(const prt_conv *conv, int32_t first,
                                                        prt_scale *room, int32_t count) {
  if (conv->scale_step) return conv->scales + first;
  for (int32_t i = 0; i < count; i++) room[i] = *conv->scales;
  return room;
}

// Sums on their way to int8.
typedef struct prt_mve_outputs {
  const int32_t *sums;
  int32_t count;  // not 0
  const prt_scale *scales;
  int32_t scale_step;
  const prt_range_s8 *range;
  int8_t *output;
  int32_t output_step;
} prt_mve_outputs;

void prt_mve_store(const prt_mve_outputs *outputs);

#endif
