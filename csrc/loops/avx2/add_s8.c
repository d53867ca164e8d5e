#include "avx2.h"

#if PRT_HAS_AVX2
#include "rescale.h"

// Shorter rows do not repay the set-up.
enum { LEAST_COUNT = 16 };

PRT_AVX2_INLINE __m256i operand(const int8_t *row, int32_t step, int32_t at, int32_t zero_point,
                                const prt_rescaler *rescaler) {
  __m256i values = step ? _mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)(row + at)))
                        : _mm256_set1_epi32(*row);
  return prt_rescale8(_mm256_sub_epi32(values, _mm256_set1_epi32(zero_point)), rescaler,
                      PRT_RESCALE_SMALL);
}

PRT_AVX2_INLINE void add_row(const prt_binary_s8_attrs add, const prt_row row,
                             const prt_rescaler *rescalers, prt_rescale_mode mode) {
  const prt_range_vectors range = prt_spread_range(add.range);
  const __m256i sign = _mm256_set1_epi32(add.kind == PRT_BINARY_SUBTRACT ? -1 : 1);
  for (int32_t left = row.count; left > 0; left -= 16) {
    // The last step overlaps the one before.
    int32_t at = row.count - prt_max(left, 16);
    __m256i sums[2];
    PRT_UNROLL
    for (int half = 0; half < 2; half++) {
      __m256i a = operand(row.a, row.a_step, at + 8 * half, add.a_zero_point, &rescalers[0]);
      __m256i b = operand(row.b, row.b_step, at + 8 * half, add.b_zero_point, &rescalers[1]);
      sums[half] =
          prt_rescale8(_mm256_add_epi32(a, _mm256_sign_epi32(b, sign)), &rescalers[2], mode);
    }
    _mm_storeu_si128((__m128i *)((int8_t *)row.output + at),
                     prt_narrow_in_order(sums[0], sums[1], &range));
  }
}

PRT_AVX2 void prt_avx2_add_s8(const prt_binary_s8_attrs *add, const prt_row *row) {
  if (row->count < LEAST_COUNT || (uint32_t)(row->a_step | row->b_step) > 1) {
    prt_add_s8_reference(add, row);
    return;
  }
  prt_rescaler rescalers[3];
  prt_set_every_lane(&rescalers[0], add->a_scale, 20);
  prt_set_every_lane(&rescalers[1], add->b_scale, 20);
  prt_set_every_lane(&rescalers[2], add->scale, 0);
  if (prt_is_small(2 * 255 << 20, add->scale)) {
    add_row(*add, *row, rescalers, PRT_RESCALE_SMALL);
  } else {
    add_row(*add, *row, rescalers, PRT_RESCALE_ANY);
  }
}

#endif
