// An int8 matrix times one vector. Each weight is used once, so packing would cost more than it
// saves: this reads eight stored rows side by side. The file that includes this defines
// multiply_row, which adds sixteen products to any lanes of `sum` less `excess`.
#ifndef PRT_NEON_DENSE_S8_LOOP_H
#define PRT_NEON_DENSE_S8_LOOP_H

#include "rescale.h"

PRT_NEON_INLINE void multiply_rows(int32x4_t *sums, int32x4_t *excess, const int8_t *const *rows,
                                   ptrdiff_t at, int8x16_t inputs, int8x16_t zero_point) {
  PRT_UNROLL
  for (int row = 0; row < PRT_NEON_DENSE_ROWS; row++)
    multiply_row(&sums[row], &excess[row], vld1q_s8(rows[row] + at), inputs, zero_point);
}

PRT_NEON_INLINE void dense(const prt_conv *given) {
  const prt_conv layer = *given;
  const ptrdiff_t depth = layer.input_channels;
  const int8_t *input = layer.input;
  const int8x16_t zero_point = vdupq_n_s8((int8_t)(layer.folded ? 0 : layer.input_zero_point));
  const int8x16_t last =
      vbslq_s8(prt_last_bytes(depth % 16), vld1q_s8(input + depth - 16), zero_point);
  const prt_range_vectors range = prt_spread_range(layer.range);
  const prt_rescaler common = prt_spread_scale(*layer.scales);
  for (int32_t left = layer.output_channels; left > 0; left -= PRT_NEON_DENSE_ROWS) {
    ptrdiff_t first = layer.output_channels - prt_max(left, PRT_NEON_DENSE_ROWS);
    const int8_t *rows[PRT_NEON_DENSE_ROWS];
    int32x4_t sums[PRT_NEON_DENSE_ROWS];
    int32x4_t excess[PRT_NEON_DENSE_ROWS];
    PRT_UNROLL
    for (int row = 0; row < PRT_NEON_DENSE_ROWS; row++) {
      rows[row] = (const int8_t *)layer.weights + (first + row) * depth;
      sums[row] = excess[row] = vdupq_n_s32(0);
    }
    for (ptrdiff_t at = 0; at <= depth - 16; at += 16)
      multiply_rows(sums, excess, rows, at, vld1q_s8(input + at), zero_point);
    if (depth % 16) multiply_rows(sums, excess, rows, depth - 16, last, zero_point);
    PRT_UNROLL
    for (int row = 0; row < PRT_NEON_DENSE_ROWS; row++)
      sums[row] = prt_subtract4(sums[row], excess[row]);
    int32x4_t values[2];
    PRT_UNROLL
    for (int v = 0; v < 2; v++) {
      const int32x4_t *four = sums + 4 * v;
      int32x4_t total = vpaddq_s32(vpaddq_s32(four[0], four[1]), vpaddq_s32(four[2], four[3]));
      if (layer.bias)
        total = prt_add4(total, vld1q_s32((const int32_t *)layer.bias + first + 4 * v));
      prt_rescaler rescaler =
          layer.scale_step ? prt_load_scales(layer.scales + first + 4 * v) : common;
      values[v] = prt_rescale4(total, &rescaler, false);
    }
    prt_store_s8((uint8_t *)layer.output + first, values, 2, PRT_NEON_DENSE_ROWS, &range);
  }
}

#endif
