// prt_rescale and prt_finish_s8, on four lanes.
#ifndef PRT_MVE_RESCALE_H
#define PRT_MVE_RESCALE_H

#include <arm_mve.h>

#include "../loops.h"

#define PRT_MVE_INLINE static inline __attribute__((always_inline))

enum { PRT_LANES = 4 };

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

// Of four channels, from `first`.
PRT_MVE_INLINE prt_mve_scales prt_mve_scales_of(const prt_conv *conv, int32_t first) {
  if (!conv->scale_step) return prt_mve_spread_scale(*conv->scales);
  const uint32x4_t even = vidupq_n_u32(0, 2);
  return (prt_mve_scales){vldrwq_gather_shifted_offset_s32(&conv->scales[first].multiplier, even),
                          vldrwq_gather_shifted_offset_s32(&conv->scales[first].shift, even)};
}

PRT_MVE_INLINE prt_mve_range prt_mve_spread_range(prt_range_s8 range) {
  return (prt_mve_range){vdupq_n_s32(range.low - range.zero_point),
                         vdupq_n_s32(range.high - range.zero_point), range.zero_point};
}

// Whether every lane shifts to the right, as nearly all do in a real model.
PRT_MVE_INLINE bool prt_mve_only_right(prt_mve_scales scales) {
  return !vcmpgeq_n_s32(scales.shifts, 0);
}

// The shift rounds halves up, so a negative value first loses 1. No multiplier is negative, so
// neither that nor the product can overflow.
PRT_MVE_INLINE int32x4_t prt_mve_rescale(int32x4_t values, prt_mve_scales scales, bool only_right) {
  int32x4_t right = scales.shifts;
  if (!only_right) {
    right = vminq_s32(scales.shifts, vdupq_n_s32(0));
    values = vshlq_s32(values, vsubq_s32(scales.shifts, right));
  }
  values = vqrdmulhq_s32(values, scales.multipliers);
  int32x4_t signs = only_right ? values : vandq_s32(values, right);
  return vrshlq_s32(vaddq_s32(values, vshrq_n_s32(signs, 31)), right);
}

PRT_MVE_INLINE int32x4_t prt_mve_finish(int32x4_t values, prt_mve_range range) {
  return vaddq_n_s32(vminq_s32(vmaxq_s32(values, range.low), range.high), range.zero_point);
}

PRT_MVE_INLINE void prt_mve_store_each(const int32_t *sums, int32_t pixels, prt_mve_scales scales,
                                       prt_mve_range range, int8_t *output, int32_t step,
                                       bool only_right) {
  do {
    vstrbq_s32(output,
               prt_mve_finish(prt_mve_rescale(vldrwq_s32(sums), scales, only_right), range));
    sums += PRT_LANES;
    output += step;
  } while (--pixels);
}

// Turns the sums of four channels, for one pixel or more, into outputs.
PRT_MVE_INLINE void prt_mve_store(const prt_conv *conv, int32_t channel, const int32_t *sums,
                                  int32_t pixels, int8_t *first_pixel) {
  const prt_mve_scales scales = prt_mve_scales_of(conv, channel);
  const prt_mve_range range = prt_mve_spread_range(conv->range);
  const int32_t step = conv->output_channels;
  if (prt_mve_only_right(scales)) {
    prt_mve_store_each(sums, pixels, scales, range, first_pixel + channel, step, true);
  } else {
    prt_mve_store_each(sums, pixels, scales, range, first_pixel + channel, step, false);
  }
}

PRT_MVE_INLINE int32x4_t prt_mve_bias_of(const prt_conv *conv, int32_t first) {
  return conv->bias ? vldrwq_s32((const int32_t *)conv->bias + first) : vdupq_n_s32(0);
}

#endif
