// Arithmetic on rows of int8, and tables of bytes. The output may be one of the inputs.
#include "avx512.h"

#if PRT_HAS_AVX512
#include "../avx2/binary_s8.h"
#include "rescale.h"

enum { STEP = 64 };

// Sixteen values from `at` on, less the zero point. `present` has a bit for each that exists.
PRT_AVX512_INLINE __m512i operand(const int8_t *row, int32_t step, ptrdiff_t at, uint64_t present,
                                  int32_t zero_point) {
  const __m512i values =
      step ? _mm512_cvtepi8_epi32(_mm_maskz_loadu_epi8((__mmask16)present, row + at))
           : _mm512_set1_epi32(*row);
  return _mm512_sub_epi32(values, _mm512_set1_epi32(zero_point));
}

PRT_AVX512_INLINE __m512i addend(__m512i values, const prt_rescaler *rescaler, bool halved) {
  return halved ? _mm512_slli_epi32(values, ADD_BITS - 1)
                : prt_rescale16(values, rescaler, PRT_RESCALE_SMALL);
}

typedef struct work {
  prt_binary_s8_attrs attrs;
  prt_row row;
  prt_rescaler of_a;
  prt_rescaler of_b;
  prt_rescaler of_result;
  prt_range_vectors range;
} work;

PRT_AVX512_INLINE __m512i results(const work *w, ptrdiff_t at, uint64_t present, formula f) {
  const __m512i a = operand(w->row.a, w->row.a_step, at, present, w->attrs.a_zero_point);
  const __m512i b = operand(w->row.b, w->row.b_step, at, present, w->attrs.b_zero_point);
  if (f == PRODUCT || f == PRELU) {
    // Both fit 16 bits, where multiplying is quicker.
    const __m512i product = _mm512_madd_epi16(a, _mm512_maskz_mov_epi16(0x55555555, b));
    const __m512i scaled = prt_rescale16(product, &w->of_result, PRT_RESCALE_SMALL);
    if (f == PRODUCT) return scaled;
    return _mm512_mask_mov_epi32(prt_rescale16(a, &w->of_a, PRT_RESCALE_SMALL),
                                 _mm512_movepi32_mask(a), scaled);
  }
  const __m512i first = addend(a, &w->of_a, f == SUM_HALVING_A);
  const __m512i second = addend(b, &w->of_b, f == SUM_HALVING_B);
  const __m512i sum = w->attrs.kind == PRT_BINARY_SUBTRACT ? _mm512_sub_epi32(first, second)
                                                           : _mm512_add_epi32(first, second);
  return prt_rescale16(sum, &w->of_result, PRT_RESCALE_SMALL);
}

PRT_AVX512_INLINE void run_step(const work *w, ptrdiff_t at, uint64_t present, formula f) {
  __m512i four[4] = {0};
  PRT_UNROLL
  for (int i = 0; i < 4; i++) {
    if (present >> 16 * i) four[i] = results(w, at + 16 * i, present >> 16 * i, f);
  }
  _mm512_mask_storeu_epi8((int8_t *)w->row.output + at, present,
                          prt_narrow_in_order(four, &w->range));
}

PRT_AVX512_INLINE prt_rescaler spread_raised(prt_scale scale, int32_t bits) {
  prt_rescaler made = prt_spread_scale(scale, PRT_RESCALE_SMALL);
  made.left = _mm512_add_epi32(made.left, _mm512_set1_epi32(bits));
  return made;
}

PRT_AVX512_INLINE void run(const prt_binary_s8_attrs *attrs, const prt_row *row, formula f) {
  const work w = {*attrs,
                  *row,
                  spread_raised(attrs->a_scale, f == PRELU ? 0 : ADD_BITS),
                  spread_raised(attrs->b_scale, ADD_BITS),
                  spread_raised(attrs->scale, 0),
                  prt_spread_range(attrs->range)};
  ptrdiff_t at = 0;
  for (; w.row.count - at >= STEP; at += STEP) run_step(&w, at, UINT64_MAX, f);
  if (at < w.row.count) run_step(&w, at, prt_first_bits(w.row.count - at), f);
}

PRT_AVX512 void prt_avx512_add_s8(const prt_binary_s8_attrs *add, const prt_row *row) {
  if (!has_usual_steps(row) || !has_small_sums(add)) {
    prt_avx2_add_s8(add, row);
  } else if (is_half(add->a_scale)) {
    run(add, row, SUM_HALVING_A);
  } else if (is_half(add->b_scale)) {
    run(add, row, SUM_HALVING_B);
  } else {
    run(add, row, SUM);
  }
}

PRT_AVX512 bool prt_avx512_binary_s8(const prt_binary_s8_attrs *attrs, const prt_row *row) {
  if (!has_usual_steps(row) || !has_small_products(attrs)) return false;
  if (attrs->kind == PRT_BINARY_MULTIPLY) run(attrs, row, PRODUCT);
  if (attrs->kind == PRT_BINARY_PRELU) run(attrs, row, PRELU);
  return attrs->kind == PRT_BINARY_MULTIPLY || attrs->kind == PRT_BINARY_PRELU;
}

// One permutation looks up 128 entries, and the index's top bit chooses between two.
__attribute__((target(PRT_AVX512_FEATURES ",avx512vbmi"))) void prt_avx512_lookup(
    uint8_t *output, const uint8_t *input, const uint8_t *table, int32_t count) {
  __m512i quarters[4];
  for (int i = 0; i < 4; i++) quarters[i] = _mm512_loadu_si512(table + STEP * i);
  for (ptrdiff_t at = 0; at < count; at += STEP) {
    const __mmask64 present = prt_first_bits(count - at);
    const __m512i indices = _mm512_maskz_loadu_epi8(present, input + at);
    const __m512i low = _mm512_permutex2var_epi8(quarters[0], indices, quarters[1]);
    const __m512i high = _mm512_permutex2var_epi8(quarters[2], indices, quarters[3]);
    _mm512_mask_storeu_epi8(output + at, present,
                            _mm512_mask_mov_epi8(low, _mm512_movepi8_mask(indices), high));
  }
}

#endif
