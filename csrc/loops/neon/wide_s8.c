// int8 convolutions and dense layers for any AArch64 CPU. Inputs and weights are widened to 16
// bits, whose products one instruction adds to 32-bit sums.
#include "neon.h"

#if PRT_HAS_NEON
#include "block_s8.h"

enum { STEP_BYTES = 2 };

PRT_NEON_INLINE void widen16(int16_t *to, const int8_t *from) {
  int8x16_t bytes = vld1q_s8(from);
  vst1q_s16(to, vmovl_s8(vget_low_s8(bytes)));
  vst1q_s16(to + 8, vmovl_high_s8(bytes));
}

static void widen(void *to, const void *from, size_t count) {
  int16_t *wide = to;
  const int8_t *narrow = from;
  if (count < 16) {
    for (size_t i = 0; i < count; i++) wide[i] = (int16_t)narrow[i];
    return;
  }
  for (size_t i = 0; i < count - 16; i += 16) widen16(wide + i, narrow + i);
  widen16(wide + count - 16, narrow + count - 16);
}

// An intrinsic's lane must be a literal.
#define MULTIPLY(lane)                                                       \
  if (step == (lane)) {                                                      \
    sums[v] = vmlal_laneq_s16(sums[v], vget_low_s16(factors), values, lane); \
    sums[v + 1] = vmlal_high_laneq_s16(sums[v + 1], factors, values, lane);  \
  }

PRT_NEON_INLINE void multiply_step(sum_vector *sums, const uint8x16_t *weights, uint8x16_t inputs,
                                   int step, int vectors) {
  const int16x8_t values = vreinterpretq_s16_u8(inputs);
  PRT_UNROLL
  for (int v = 0; v < vectors; v += 2) {
    const int16x8_t factors = vreinterpretq_s16_u8(weights[v / 2]);
    MULTIPLY(0);
    MULTIPLY(1);
    MULTIPLY(2);
    MULTIPLY(3);
    MULTIPLY(4);
    MULTIPLY(5);
    MULTIPLY(6);
    MULTIPLY(7);
  }
}

PRT_NEON_INLINE void multiply_tap(sum_vector *sums, const uint8x16_t *weights,
                                  const uint8_t *input) {
  const int16x8_t factors = vreinterpretq_s16_u8(*weights);
  const int16x8_t values = vld1q_s16((const int16_t *)input);
  sums[0] = vmlal_s16(sums[0], vget_low_s16(factors), vget_low_s16(values));
  sums[1] = vmlal_high_s16(sums[1], factors, values);
}

// A weight times an input less the zero point fits 16 bits, so the wrapping on the way is harmless.
PRT_NEON_INLINE void multiply_row(int32x4_t *sum, const int32x4_t *excess, int8x16_t weights,
                                  int8x16_t inputs, int8x16_t zero_point) {
  (void)excess;
  const int8x8_t first = vget_low_s8(weights);
  *sum = vpadalq_s16(
      *sum, vmlsl_s8(vmull_s8(first, vget_low_s8(inputs)), first, vget_low_s8(zero_point)));
  *sum = vpadalq_s16(*sum, vmlsl_high_s8(vmull_high_s8(weights, inputs), weights, zero_point));
}

PRT_NEON_INLINE int32x4_t add_products(int32x4_t sum, int8x16_t weights, int8x16_t inputs) {
  sum = vpadalq_s16(sum, vmull_s8(vget_low_s8(weights), vget_low_s8(inputs)));
  sum = vpadalq_s16(sum, vmull_high_s8(weights, inputs));
  // Or the compiler would make all products first, and have no registers for them.
  __asm__ volatile("" : "+w"(sum));
  return sum;
}

#include "conv_loop.h"
#include "dense_s8_loop.h"
#include "depthwise_loop.h"
#include "stored_s8_loop.h"

void prt_neon_stored_conv_s8(const prt_conv *conv, void *scratch) { stored_conv(conv, scratch); }

void prt_neon_dense_s8(const prt_conv *layer, void *scratch) {
  (void)scratch;
  dense(layer);
}

#define COMMON                                                                                     \
  .input_bytes = 2, .weight_bytes = 2, .group = 1, .header_bytes = sizeof(header), .stage = widen, \
  .write_header = write_header

const prt_tiling prt_neon_conv_s8 = {COMMON, .lanes = LANES, .narrow_lanes = NARROW_LANES,
                                     .rows = ROWS, .run = run_conv};
const prt_tiling prt_neon_depthwise_s8 = {COMMON, .lanes = DEPTHWISE_LANES, .rows = 1,
                                          .run = run_depthwise};

#endif
