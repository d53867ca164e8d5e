// int8 convolutions on stored weights, for firmware that has no heap to pack them in. A tile is
// four columns by four output channels, and the last four channels may overlap those before them.
// The file that includes this defines add_products, which adds sixteen products to any lanes of a
// sum.
#ifndef PRT_NEON_STORED_S8_LOOP_H
#define PRT_NEON_STORED_S8_LOOP_H

#include "../columns.h"
#include "rescale.h"

enum { STORED_TILE = 4 };

// Columns are `pitch` apart, and hold zeros after their values.
typedef struct stored_columns {
  const int8_t *values;
  ptrdiff_t length;
  ptrdiff_t pitch;
  int32_t count;
  int32_t shares[STORED_TILE];  // of the weights' zero point
} stored_columns;

// Beyond the end of all weights it reads zeros.
PRT_NEON_INLINE int8x16_t load_last_weights(const int8_t *weights, const int8_t *end) {
  if (__builtin_expect(end - weights >= 16, 1)) return vld1q_s8(weights);
  int8_t padded[16] = {0};
  memcpy(padded, weights, (size_t)(end - weights));
  return vld1q_s8(padded);
}

// The last row of `sums` takes a column of zero points.
PRT_NEON_INLINE void add_stored_step(int32x4_t sums[STORED_TILE + 1][STORED_TILE],
                                     const int8x16_t *weights, const int8_t *values,
                                     ptrdiff_t pitch, int8x16_t zero_points) {
  PRT_UNROLL
  for (int pixel = 0; pixel <= STORED_TILE; pixel++) {
    const int8x16_t inputs = pixel < STORED_TILE ? vld1q_s8(values + pixel * pitch) : zero_points;
    PRT_UNROLL
    for (int i = 0; i < STORED_TILE; i++)
      sums[pixel][i] = add_products(sums[pixel][i], weights[i], inputs);
  }
}

PRT_NEON_INLINE int32x4_t add_across_four(const int32x4_t *four) {
  return vpaddq_s32(vpaddq_s32(four[0], four[1]), vpaddq_s32(four[2], four[3]));
}

PRT_NEON_INLINE void run_stored_tiles(const prt_conv *conv, const stored_columns *columns,
                                      uint8_t *output) {
  const ptrdiff_t length = columns->length;
  const ptrdiff_t pitch = columns->pitch;
  const ptrdiff_t last = pitch - 16;
  const ptrdiff_t channels = conv->output_channels;
  const int8_t *end = (const int8_t *)conv->weights + channels * length;
  const int8x16_t zero_points = vdupq_n_s8((int8_t)(conv->folded ? 0 : conv->input_zero_point));
  const int8x16_t last_zero_points =
      vbicq_s8(zero_points, vreinterpretq_s8_u8(prt_last_bytes(pitch - length)));
  for (ptrdiff_t done = 0; done < channels; done += STORED_TILE) {
    const ptrdiff_t first = done + STORED_TILE > channels ? channels - STORED_TILE : done;
    const int8_t *rows = (const int8_t *)conv->weights + first * length;
    int32x4_t sums[STORED_TILE + 1][STORED_TILE];
    int8x16_t weights[STORED_TILE];
    PRT_UNROLL
    for (int i = 0; i < STORED_TILE; i++) {
      weights[i] = load_last_weights(rows + i * length + last, end);
      PRT_UNROLL
      for (int pixel = 0; pixel <= STORED_TILE; pixel++) sums[pixel][i] = vdupq_n_s32(0);
    }
    add_stored_step(sums, weights, columns->values + last, pitch, last_zero_points);
    for (ptrdiff_t at = 0; at < last; at += 16) {
      PRT_UNROLL
      for (int i = 0; i < STORED_TILE; i++) weights[i] = vld1q_s8(rows + i * length + at);
      add_stored_step(sums, weights, columns->values + at, pitch, zero_points);
    }
    const int32x4_t bias =
        prt_subtract4(conv->bias ? vld1q_s32((const int32_t *)conv->bias + first) : vdupq_n_s32(0),
                      add_across_four(sums[STORED_TILE]));
    const prt_rescaler rescaler =
        conv->scale_step ? prt_load_scales(conv->scales + first) : prt_spread_scale(*conv->scales);
    int32x4_t values[STORED_TILE];
    PRT_UNROLL
    for (int pixel = 0; pixel < STORED_TILE; pixel++) {
      const int32x4_t start = prt_add4(bias, vdupq_n_s32(columns->shares[pixel]));
      values[pixel] = prt_rescale4(prt_add4(add_across_four(sums[pixel]), start), &rescaler, false);
    }
    const prt_range_vectors range = prt_spread_range(conv->range);
    uint8_t results[STORED_TILE][STORED_TILE];
    prt_store_s8((uint8_t *)results, values, STORED_TILE, sizeof results, &range);
    PRT_UNROLL
    for (int pixel = 0; pixel < STORED_TILE; pixel++) {
      if (pixel < columns->count)
        memcpy(output + pixel * channels + first, results[pixel], STORED_TILE);
    }
  }
}

PRT_NEON_INLINE void stored_conv(const prt_conv *given, int8_t *scratch) {
  const prt_conv conv = *given;
  const int32_t length = prt_column_length(&conv);
  const int32_t pixels = prt_output_pixels(&conv);
  stored_columns columns = {.values = scratch, .length = length, .pitch = (length + 15) & ~15};
  memset(scratch, 0, (size_t)(STORED_TILE * columns.pitch));
  prt_cursor at = {0, 0, 0};
  for (ptrdiff_t done = 0; done < pixels; done += STORED_TILE) {
    columns.count = prt_min(pixels - (int32_t)done, STORED_TILE);
    for (int32_t i = 0; i < columns.count; i++) {
      int8_t *column = scratch + i * columns.pitch;
      if (prt_is_matrix_product(&conv)) {
        memcpy(column, (const int8_t *)conv.input + (done + i) * length, (size_t)length);
      } else {
        prt_gather_column(given, &at, column);
      }
      if (conv.weight_zero_point) columns.shares[i] = prt_share_of_column(&conv, column, length);
    }
    run_stored_tiles(&conv, &columns, (uint8_t *)conv.output + done * conv.output_channels);
  }
}

#endif
