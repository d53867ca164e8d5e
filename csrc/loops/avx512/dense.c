// A matrix of int8 times one vector, on the weights as they are stored.
#include "avx512.h"

#if PRT_HAS_AVX512
#include "../row_sums.h"
#include "rescale.h"

// Four rows are read side by side, and sixteen are finished together.
enum { QUAD = 4, ROWS = 16, STEP = 64 };

bool prt_avx512_takes_dense(const prt_conv *conv, bool has_scratch) {
  (void)has_scratch;
  return prt_is_one_row(conv) && conv->scales && !conv->weight_zero_point;
}

// In each quarter of the result, lane n is the sum of that quarter of sums[n].
PRT_AVX512_INLINE __m512i fold_rows(const __m512i sums[QUAD]) {
  __m512i pairs[2];
  PRT_UNROLL
  for (int i = 0; i < 2; i++) {
    pairs[i] = _mm512_add_epi32(_mm512_unpacklo_epi32(sums[2 * i], sums[2 * i + 1]),
                                _mm512_unpackhi_epi32(sums[2 * i], sums[2 * i + 1]));
  }
  return _mm512_add_epi32(_mm512_unpacklo_epi64(pairs[0], pairs[1]),
                          _mm512_unpackhi_epi64(pairs[0], pairs[1]));
}

PRT_AVX512_INLINE __m512i add_neighbouring_quarters(__m512i a, __m512i b) {
  return _mm512_add_epi32(_mm512_shuffle_i32x4(a, b, 0x88), _mm512_shuffle_i32x4(a, b, 0xDD));
}

// Quarter n of the result is the sum of the quarters of quads[n].
PRT_AVX512_INLINE __m512i fold_quads(const __m512i quads[QUAD]) {
  return add_neighbouring_quarters(add_neighbouring_quarters(quads[0], quads[1]),
                                   add_neighbouring_quarters(quads[2], quads[3]));
}

// Past the last row, that one is read again.
PRT_AVX512_INLINE void find_rows(const int8_t *rows[QUAD], const int8_t *weights, ptrdiff_t depth,
                                 int32_t first, int32_t count) {
  PRT_UNROLL
  for (int i = 0; i < QUAD; i++) rows[i] = weights + prt_min(first + i, count - 1) * depth;
}

// Inputs are made unsigned by adding 128. Unless that is what their zero point asks for, `excess`
// gathers what must come off again.
PRT_AVX512_INLINE void add_step(__m512i *sums, __m512i *excess, const prt_row_sums *work,
                                const int8_t *const *rows, ptrdiff_t at, __mmask64 present) {
  const __m512i inputs = _mm512_xor_si512(_mm512_maskz_loadu_epi8(present, work->vector + at),
                                          _mm512_set1_epi8(INT8_MIN));
  const __m512i offset = _mm512_set1_epi8((char)(work->zero_point - INT8_MIN));
  PRT_UNROLL
  for (int i = 0; i < QUAD; i++) {
    const __m512i weights = _mm512_maskz_loadu_epi8(present, rows[i] + at);
    sums[i] = prt_dot_bytes(sums[i], inputs, weights);
    if (excess) excess[i] = prt_dot_bytes(excess[i], offset, weights);
  }
}

PRT_AVX512_INLINE __m512i sum_quad(const prt_row_sums *work, int32_t first, bool has_excess) {
  const int8_t *rows[QUAD];
  find_rows(rows, work->weights, work->depth, first, work->rows);
  __m512i sums[QUAD] = {0};
  __m512i excess[QUAD] = {0};
  ptrdiff_t at = 0;
  for (; work->depth - at >= STEP; at += STEP)
    add_step(sums, has_excess ? excess : NULL, work, rows, at, UINT64_MAX);
  if (at < work->depth)
    add_step(sums, has_excess ? excess : NULL, work, rows, at, prt_first_bits(work->depth - at));
  PRT_UNROLL
  for (int i = 0; i < QUAD; i++) sums[i] = _mm512_sub_epi32(sums[i], excess[i]);
  return fold_rows(sums);
}

PRT_AVX512_INLINE __m512i sum_sixteen(const prt_row_sums *work, int32_t first) {
  __m512i quads[QUAD] = {0};
  PRT_UNROLL
  for (int i = 0; i < QUAD; i++) {
    if (QUAD * i >= work->rows - first) continue;
    quads[i] = work->zero_point == INT8_MIN ? sum_quad(work, first + QUAD * i, false)
                                            : sum_quad(work, first + QUAD * i, true);
  }
  return fold_quads(quads);
}

PRT_AVX512 int32_t prt_avx512_sum_rows(const prt_row_sums *given) {
  const prt_row_sums work = *given;
  for (int32_t left = work.rows; left > 0; left -= ROWS) {
    const int32_t first = work.rows - left;
    _mm512_mask_storeu_epi32(work.sums + first, (__mmask16)prt_first_bits(left),
                             sum_sixteen(&work, first));
  }
  return work.rows;
}

PRT_AVX512 void prt_avx512_dense_s8(const prt_conv *given, void *scratch) {
  (void)scratch;
  const prt_conv conv = *given;
  const prt_row_sums work = {.vector = conv.input,
                             .zero_point = conv.folded ? 0 : conv.input_zero_point,
                             .weights = conv.weights,
                             .rows = conv.output_channels,
                             .depth = conv.input_channels};
  const prt_range_vectors range = prt_spread_range(conv.range);
  prt_rescaler rescaler = prt_spread_scale(*conv.scales, PRT_RESCALE_ANY);
  for (int32_t left = work.rows; left > 0; left -= ROWS) {
    const int32_t first = work.rows - left;
    const __mmask16 present = (__mmask16)prt_first_bits(left);
    __m512i sums = sum_sixteen(&work, first);
    if (conv.bias)
      sums = _mm512_add_epi32(
          sums, _mm512_maskz_loadu_epi32(present, (const int32_t *)conv.bias + first));
    if (conv.scale_step)
      rescaler = prt_load_scales(conv.scales + first, prt_min(left, ROWS), PRT_RESCALE_ANY);
    sums = prt_rescale16(sums, &rescaler, PRT_RESCALE_ANY);
    const __m512i bytes = prt_narrow_in_order((__m512i[]){sums, sums, sums, sums}, &range);
    _mm_mask_storeu_epi8((int8_t *)conv.output + first, present, _mm512_castsi512_si128(bytes));
  }
}

#endif
