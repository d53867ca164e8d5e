// What all the loops share. A file that needs an extension defines PRT_NEON first.
#ifndef PRT_NEON_VECTORS_H
#define PRT_NEON_VECTORS_H

#include <arm_neon.h>

#include "neon.h"

#ifndef PRT_NEON
#define PRT_NEON
#endif

// For loops whose constant arguments are to become unrolled code.
#define PRT_NEON_INLINE PRT_NEON static inline __attribute__((always_inline))
#define PRT_UNROLL _Pragma("GCC unroll 16")

// Keeps the compiler from moving later loads up to here, for which there are no registers.
PRT_NEON_INLINE void prt_fence(void) { __asm__ volatile("" ::: "memory"); }

// `count` is from 1 to 16.
PRT_NEON_INLINE void prt_store_bytes(uint8_t *to, uint8x16_t bytes, int32_t count) {
  if (count == 16) {
    vst1q_u8(to, bytes);
    return;
  }
  uint8x8_t half = vget_low_u8(bytes);
  if (count & 8) {
    vst1_u8(to, half);
    half = vget_high_u8(bytes);
    to += 8;
  }
  uint64_t rest = vget_lane_u64(vreinterpret_u64_u8(half), 0);
  PRT_UNROLL
  for (int32_t size = 4; size; size /= 2) {
    if (!(count & size)) continue;
    memcpy(to, &rest, (size_t)size);
    to += size;
    rest >>= 8 * size;
  }
}

// Adds the bias to the sums of four channels, from `first` on, and stores them in their pixel.
PRT_NEON_INLINE void prt_finish_four_floats(const prt_conv *conv, float32x4_t sums, ptrdiff_t first,
                                            float *pixel) {
  if (conv->bias) sums = vaddq_f32(sums, vld1q_f32((const float *)conv->bias + first));
  sums = vmaxq_f32(sums, vdupq_n_f32(conv->bounds.low));
  vst1q_f32(pixel + first, vminq_f32(sums, vdupq_n_f32(conv->bounds.high)));
}

// A dense layer's last step overlaps the one before, and this mask keeps only its last `bytes`.
PRT_NEON_INLINE uint8x16_t prt_last_bytes(ptrdiff_t bytes) {
  const uint8x16_t from_end =
      vcombine_u8(vcreate_u8(0x08090A0B0C0D0E0F), vcreate_u8(0x0001020304050607));
  return vcltq_u8(from_end, vdupq_n_u8((uint8_t)bytes));
}

#endif
