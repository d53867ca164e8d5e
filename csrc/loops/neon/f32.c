// float32 convolutions and dense layers. The bias comes last, so that fusing it changes no result.
#include "neon.h"

#if PRT_HAS_NEON
#include "vectors.h"

enum { STEP_BYTES = 4 };

typedef float32x4_t sum_vector;

typedef struct header {
  float32x4_t bias[4];
} header;

static void write_header(void *to, const prt_block_channels *channels) {
  memcpy(to, channels->bias.real, sizeof(header));
}

PRT_NEON_INLINE bool is_simple(const header *block) {
  (void)block;
  return true;
}

PRT_NEON_INLINE sum_vector first_sum(const header *block, int v) {
  (void)block, (void)v;
  return vdupq_n_f32(0);
}

// A NaN stays one.
PRT_NEON_INLINE float32x4_t clamp(float32x4_t values, prt_range_f32 bounds) {
  return vminq_f32(vmaxq_f32(values, vdupq_n_f32(bounds.low)), vdupq_n_f32(bounds.high));
}

PRT_NEON_INLINE void finish(const header *block, prt_range_f32 bounds, uint8_t *to,
                            const sum_vector *sums, int vectors, int32_t channels, bool simple) {
  (void)simple;
  PRT_UNROLL
  for (int v = 0; v < vectors; v++) {
    if (channels <= 4 * v) continue;
    float32x4_t values = clamp(vaddq_f32(sums[v], block->bias[v]), bounds);
    prt_store_bytes(to + 16 * v, vreinterpretq_u8_f32(values), 4 * prt_min(channels - 4 * v, 4));
  }
}

PRT_NEON_INLINE void multiply_step(sum_vector *sums, const uint8x16_t *weights, uint8x16_t inputs,
                                   int step, int vectors) {
  const float32x4_t values = vreinterpretq_f32_u8(inputs);
  PRT_UNROLL
  for (int v = 0; v < vectors; v++) {
    const float32x4_t factors = vreinterpretq_f32_u8(weights[v]);
    // An intrinsic's lane must be a literal.
    if (step == 0) sums[v] = vfmaq_laneq_f32(sums[v], factors, values, 0);
    if (step == 1) sums[v] = vfmaq_laneq_f32(sums[v], factors, values, 1);
    if (step == 2) sums[v] = vfmaq_laneq_f32(sums[v], factors, values, 2);
    if (step == 3) sums[v] = vfmaq_laneq_f32(sums[v], factors, values, 3);
  }
}

PRT_NEON_INLINE void multiply_tap(sum_vector *sums, const uint8x16_t *weights,
                                  const uint8_t *input) {
  PRT_UNROLL
  for (int v = 0; v < 2; v++) {
    sums[v] = vfmaq_f32(sums[v], vreinterpretq_f32_u8(weights[v]),
                        vld1q_f32((const float *)input + 4 * v));
  }
}

#include "conv_loop.h"
#include "depthwise_loop.h"

#define COMMON                                                                     \
  .input_bytes = 4, .weight_bytes = 4, .group = 1, .header_bytes = sizeof(header), \
  .write_header = write_header

const prt_tiling prt_neon_conv_f32 = {COMMON, .lanes = LANES, .narrow_lanes = NARROW_LANES,
                                      .rows = ROWS, .run = run_conv};
const prt_tiling prt_neon_depthwise_f32 = {COMMON, .lanes = DEPTHWISE_LANES, .rows = 1,
                                           .run = run_depthwise};

// Reads eight stored rows side by side.
void prt_neon_dense_f32(const prt_conv *given, void *scratch) {
  (void)scratch;
  const prt_conv layer = *given;
  const ptrdiff_t depth = layer.input_channels;
  const float *input = layer.input;
  const uint8x16_t fresh = prt_last_bytes(depth % 4 * 4);
  for (int32_t left = layer.output_channels; left > 0; left -= PRT_NEON_DENSE_ROWS) {
    ptrdiff_t first = layer.output_channels - prt_max(left, PRT_NEON_DENSE_ROWS);
    const float *weights = (const float *)layer.weights + first * depth;
    float32x4_t sums[PRT_NEON_DENSE_ROWS];
    PRT_UNROLL
    for (int row = 0; row < PRT_NEON_DENSE_ROWS; row++) sums[row] = vdupq_n_f32(0);
    for (ptrdiff_t at = 0; at <= depth - 4; at += 4) {
      float32x4_t values = vld1q_f32(input + at);
      PRT_UNROLL
      for (int row = 0; row < PRT_NEON_DENSE_ROWS; row++)
        sums[row] = vfmaq_f32(sums[row], values, vld1q_f32(weights + row * depth + at));
    }
    if (depth % 4) {
      float32x4_t values = vld1q_f32(input + depth - 4);
      PRT_UNROLL
      for (int row = 0; row < PRT_NEON_DENSE_ROWS; row++) {
        // Masking the products, not the inputs, keeps an infinite weight from making a NaN.
        uint8x16_t products =
            vreinterpretq_u8_f32(vmulq_f32(values, vld1q_f32(weights + (row + 1) * depth - 4)));
        sums[row] = vaddq_f32(sums[row], vreinterpretq_f32_u8(vandq_u8(products, fresh)));
      }
    }
    PRT_UNROLL
    for (int row = 0; row < PRT_NEON_DENSE_ROWS; row += 4) {
      float32x4_t total = vpaddq_f32(vpaddq_f32(sums[row], sums[row + 1]),
                                     vpaddq_f32(sums[row + 2], sums[row + 3]));
      if (layer.bias) total = vaddq_f32(total, vld1q_f32((const float *)layer.bias + first + row));
      vst1q_f32((float *)layer.output + first + row, clamp(total, layer.bounds));
    }
  }
}

#endif
