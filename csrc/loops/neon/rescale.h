// prt_rescale and prt_finish_s8 for vectors, to the bit.
#ifndef PRT_NEON_RESCALE_H
#define PRT_NEON_RESCALE_H

#include "vectors.h"

// These wrap. To GCC, an overflow in the signed intrinsics is undefined.
PRT_NEON_INLINE int32x4_t prt_add4(int32x4_t a, int32x4_t b) {
  return vreinterpretq_s32_u32(vaddq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
}

PRT_NEON_INLINE int32x4_t prt_subtract4(int32x4_t a, int32x4_t b) {
  return vreinterpretq_s32_u32(vsubq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
}

typedef struct prt_rescaler {
  int32x4_t multiplier;
  int32x4_t right;  // negated
  int32x4_t left;
} prt_rescaler;

PRT_NEON_INLINE prt_rescaler prt_make_rescaler(int32x4_t multipliers, int32x4_t shifts) {
  const int32x4_t zero = vdupq_n_s32(0);
  return (prt_rescaler){multipliers, vminq_s32(shifts, zero), vmaxq_s32(shifts, zero)};
}

PRT_NEON_INLINE prt_rescaler prt_spread_scale(prt_scale scale) {
  return prt_make_rescaler(vdupq_n_s32(scale.multiplier), vdupq_n_s32(scale.shift));
}

PRT_NEON_INLINE prt_rescaler prt_load_scales(const prt_scale *four) {
  int32x4x2_t fields = vld2q_s32((const int32_t *)four);
  return prt_make_rescaler(fields.val[0], fields.val[1]);
}

// Whether nothing shifts left and all negative values end at the lower bound, as after most ReLUs.
static inline bool prt_is_simple(prt_scale scale, prt_range_s8 range) {
  return scale.shift <= 0 && range.low >= range.zero_point;
}

// The shift rounds halves up, so a negative value that is to be shifted first loses 1. No
// multiplier is negative, so the product neither saturates nor is the least integer.
PRT_NEON_INLINE int32x4_t prt_scale_down(int32x4_t values, const prt_rescaler *r, bool simple) {
  values = vqrdmulhq_s32(values, r->multiplier);
  if (!simple) values = vsraq_n_s32(values, vandq_s32(values, r->right), 31);
  return vrshlq_s32(values, r->right);
}

PRT_NEON_INLINE int32x4_t prt_rescale4(int32x4_t values, const prt_rescaler *r, bool simple) {
  return prt_scale_down(simple ? values : vshlq_s32(values, r->left), r, simple);
}

typedef struct prt_range_vectors {
  int16x8_t zero_point;
  int8x16_t low;
  int8x16_t high;
} prt_range_vectors;

PRT_NEON_INLINE prt_range_vectors prt_spread_range(prt_range_s8 range) {
  return (prt_range_vectors){vdupq_n_s16((int16_t)range.zero_point), vdupq_n_s8((int8_t)range.low),
                             vdupq_n_s8((int8_t)range.high)};
}

// Stores the first `count` values of 2 or 4 vectors.
PRT_NEON_INLINE void prt_store_s8(uint8_t *to, const int32x4_t *values, int vectors, int32_t count,
                                  const prt_range_vectors *range) {
  int8x8_t first =
      vqmovn_s16(vqaddq_s16(vqmovn_high_s32(vqmovn_s32(values[0]), values[1]), range->zero_point));
  int8x16_t bytes = vcombine_s8(first, vdup_n_s8(0));
  if (vectors == 4) {
    bytes = vqmovn_high_s16(
        first, vqaddq_s16(vqmovn_high_s32(vqmovn_s32(values[2]), values[3]), range->zero_point));
  }
  prt_store_bytes(to, vreinterpretq_u8_s8(vminq_s8(vmaxq_s8(bytes, range->low), range->high)),
                  count);
}

#endif
