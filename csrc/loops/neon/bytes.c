// Arithmetic on bytes, and tables of them, sixteen at a time.
#include "neon.h"

#if PRT_HAS_NEON
#include "rescale.h"

enum { BYTES_AT_ONCE = 16 };

// The next sixteen of `left` values, less their zero point, in two halves.
PRT_NEON_INLINE int16x8x2_t load_factors(const int8_t *values, int32_t step, ptrdiff_t at,
                                         ptrdiff_t left, int32_t zero_point) {
  int8x16_t bytes;
  if (!step) {
    bytes = vld1q_dup_s8(values);
  } else if (left >= BYTES_AT_ONCE) {
    bytes = vld1q_s8(values + at);
  } else {
    int8_t padded[BYTES_AT_ONCE] = {0};
    memcpy(padded, values + at, (size_t)left);
    bytes = vld1q_s8(padded);
  }
  const int8x16_t zero_points = vdupq_n_s8((int8_t)zero_point);
  return (int16x8x2_t){
      {vsubl_s8(vget_low_s8(bytes), vget_low_s8(zero_points)), vsubl_high_s8(bytes, zero_points)}};
}

PRT_NEON_INLINE void combine_byte_row(const prt_binary_s8_attrs attrs, const prt_row row,
                                      int32_t kind) {
  const prt_rescaler of_product = prt_spread_scale(attrs.scale);
  const prt_rescaler of_a = prt_spread_scale(attrs.a_scale);
  const prt_range_vectors range = prt_spread_range(attrs.range);
  for (ptrdiff_t at = 0; at < row.count; at += BYTES_AT_ONCE) {
    const int32_t left = row.count - (int32_t)at;
    const int16x8x2_t a = load_factors(row.a, row.a_step, at, left, attrs.a_zero_point);
    const int16x8x2_t b = load_factors(row.b, row.b_step, at, left, attrs.b_zero_point);
    int32x4_t results[4];
    PRT_UNROLL
    for (int v = 0; v < 4; v++) {
      const int16x4_t x = v % 2 ? vget_high_s16(a.val[v / 2]) : vget_low_s16(a.val[v / 2]);
      const int16x4_t y = v % 2 ? vget_high_s16(b.val[v / 2]) : vget_low_s16(b.val[v / 2]);
      if (kind == PRT_BINARY_MAXIMUM || kind == PRT_BINARY_MINIMUM) {
        results[v] = vmovl_s16(kind == PRT_BINARY_MAXIMUM ? vmax_s16(x, y) : vmin_s16(x, y));
        continue;
      }
      results[v] = prt_rescale4(vmull_s16(x, y), &of_product, false);
      if (kind != PRT_BINARY_PRELU) continue;
      const int32x4_t wide = vmovl_s16(x);
      results[v] = vbslq_s32(vcgezq_s32(wide), prt_rescale4(wide, &of_a, false), results[v]);
    }
    prt_store_s8((uint8_t *)row.output + at, results, 4, prt_min(left, BYTES_AT_ONCE), &range);
  }
}

bool prt_neon_binary_s8(const prt_binary_s8_attrs *attrs, const prt_row *row) {
  if ((uint32_t)(row->a_step | row->b_step) > 1) return false;
  if (attrs->kind == PRT_BINARY_MULTIPLY) combine_byte_row(*attrs, *row, PRT_BINARY_MULTIPLY);
  if (attrs->kind == PRT_BINARY_MAXIMUM) combine_byte_row(*attrs, *row, PRT_BINARY_MAXIMUM);
  if (attrs->kind == PRT_BINARY_MINIMUM) combine_byte_row(*attrs, *row, PRT_BINARY_MINIMUM);
  if (attrs->kind == PRT_BINARY_PRELU) combine_byte_row(*attrs, *row, PRT_BINARY_PRELU);
  return true;
}

int32_t prt_neon_lookup(uint8_t *output, const uint8_t *input, const uint8_t *table,
                        int32_t count) {
  enum { QUARTER = 64 };
  const uint8x16x4_t quarters[4] = {vld1q_u8_x4(table), vld1q_u8_x4(table + QUARTER),
                                    vld1q_u8_x4(table + 2 * QUARTER),
                                    vld1q_u8_x4(table + 3 * QUARTER)};
  int32_t done = 0;
  for (; count - done >= BYTES_AT_ONCE; done += BYTES_AT_ONCE) {
    uint8x16_t indices = vld1q_u8(input + done);
    uint8x16_t results = vqtbl4q_u8(quarters[0], indices);
    // An index beyond a quarter leaves its lane alone.
    PRT_UNROLL
    for (int i = 1; i < 4; i++) {
      indices = vsubq_u8(indices, vdupq_n_u8(QUARTER));
      results = vqtbx4q_u8(results, quarters[i], indices);
    }
    vst1q_u8(output + done, results);
  }
  return done;
}

#endif
