// Arithmetic on two rows of int8. The output may be one of the inputs.
#include "avx2.h"

#if PRT_HAS_AVX2
#include "binary_s8.h"
#include "rescale.h"

// Shorter rows do not repay the set-up.
enum { STEP = 16 };

typedef struct work {
  prt_binary_s8_attrs attrs;
  prt_row row;
  prt_rescaler a_rescaler;
  prt_rescaler b_rescaler;
  prt_rescaler rescaler;
} work;

static bool suits(const prt_row *row) { return row->count >= STEP && has_usual_steps(row); }

PRT_AVX2_INLINE __m256i operand(const int8_t *row, int32_t step, int32_t at, int32_t zero_point) {
  __m256i values = step ? _mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)(row + at)))
                        : _mm256_set1_epi32(*row);
  return _mm256_sub_epi32(values, _mm256_set1_epi32(zero_point));
}

PRT_AVX2_INLINE __m256i addend(__m256i values, const prt_rescaler *rescaler, bool halved) {
  return halved ? _mm256_slli_epi32(values, ADD_BITS - 1)
                : prt_rescale8(values, rescaler, PRT_RESCALE_SMALL);
}

PRT_AVX2_INLINE __m256i eight_results(const work *w, int32_t at, formula f, prt_rescale_mode mode) {
  const __m256i a = operand(w->row.a, w->row.a_step, at, w->attrs.a_zero_point);
  const __m256i b = operand(w->row.b, w->row.b_step, at, w->attrs.b_zero_point);
  if (f == LARGER) return _mm256_max_epi32(a, b);
  if (f == SMALLER) return _mm256_min_epi32(a, b);
  if (f == PRODUCT || f == PRELU) {
    const __m256i product = prt_rescale8(_mm256_mullo_epi32(a, b), &w->rescaler, mode);
    if (f == PRODUCT) return product;
    const __m256i kept = prt_rescale8(a, &w->a_rescaler, PRT_RESCALE_POSITIVE);
    return _mm256_castps_si256(_mm256_blendv_ps(
        _mm256_castsi256_ps(kept), _mm256_castsi256_ps(product), _mm256_castsi256_ps(a)));
  }
  const __m256i sign = _mm256_set1_epi32(w->attrs.kind == PRT_BINARY_SUBTRACT ? -1 : 1);
  const __m256i sum =
      _mm256_add_epi32(addend(a, &w->a_rescaler, f == SUM_HALVING_A),
                       _mm256_sign_epi32(addend(b, &w->b_rescaler, f == SUM_HALVING_B), sign));
  return prt_rescale8(sum, &w->rescaler, mode);
}

PRT_AVX2_INLINE __m128i results(const work *w, int32_t at, formula f, prt_rescale_mode mode) {
  const prt_range_vectors range = prt_spread_range(w->attrs.range);
  return prt_narrow_in_order(eight_results(w, at, f, mode), eight_results(w, at + 8, f, mode),
                             &range);
}

PRT_AVX2_INLINE void run(const prt_binary_s8_attrs *attrs, const prt_row *row, formula f,
                         prt_rescale_mode mode) {
  work w;
  w.attrs = *attrs;
  w.row = *row;
  prt_set_every_lane(&w.a_rescaler, attrs->a_scale, f == PRELU ? 0 : ADD_BITS);
  prt_set_every_lane(&w.b_rescaler, attrs->b_scale, ADD_BITS);
  prt_set_every_lane(&w.rescaler, attrs->scale, 0);
  int8_t *output = w.row.output;
  // The last step overlaps the one before, so it reads its inputs before anything is written.
  const int32_t last = w.row.count - STEP;
  const __m128i end = results(&w, last, f, mode);
  for (int32_t at = 0; at < last; at += STEP)
    _mm_storeu_si128((__m128i *)(output + at), results(&w, at, f, mode));
  _mm_storeu_si128((__m128i *)(output + last), end);
}

PRT_AVX2 void prt_avx2_add_s8(const prt_binary_s8_attrs *add, const prt_row *row) {
  if (!suits(row)) {
    prt_add_s8_reference(add, row);
  } else if (!has_small_sums(add)) {
    run(add, row, SUM, PRT_RESCALE_ANY);
  } else if (is_half(add->a_scale)) {
    run(add, row, SUM_HALVING_A, PRT_RESCALE_SMALL);
  } else if (is_half(add->b_scale)) {
    run(add, row, SUM_HALVING_B, PRT_RESCALE_SMALL);
  } else {
    run(add, row, SUM, PRT_RESCALE_SMALL);
  }
}

PRT_AVX2 bool prt_avx2_binary_s8(const prt_binary_s8_attrs *attrs, const prt_row *row) {
  if (!suits(row) || !has_small_products(attrs)) return false;
  if (attrs->kind == PRT_BINARY_MULTIPLY) run(attrs, row, PRODUCT, PRT_RESCALE_SMALL);
  if (attrs->kind == PRT_BINARY_PRELU) run(attrs, row, PRELU, PRT_RESCALE_SMALL);
  if (attrs->kind == PRT_BINARY_MAXIMUM) run(attrs, row, LARGER, PRT_RESCALE_SMALL);
  if (attrs->kind == PRT_BINARY_MINIMUM) run(attrs, row, SMALLER, PRT_RESCALE_SMALL);
  return true;
}

#endif
