// One pixel of a bilinear resize of int8, to the bit as csrc/ops/resize.c has it.
#include "avx2.h"

#if PRT_HAS_AVX2
#include "rescale.h"

enum { WEIGHT_BITS = 10 };

PRT_AVX2_INLINE __m256i corner(const void *input, const prt_blend *b, int which, int32_t channel) {
  const int8_t *bytes = (const int8_t *)input + b->corners[which] + channel;
  return _mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)bytes));
}

// Keeps the low bytes, as a cast does.
PRT_AVX2_INLINE void store(void *output, const prt_blend *b, int32_t channel, __m256i values) {
  const __m256i bytes = _mm256_shuffle_epi8(values, _mm256_set1_epi32(0x0C080400));
  _mm_storel_epi64(
      (__m128i *)((int8_t *)output + b->output + channel),
      _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)));
}

// The same as before * (1 - weight) + after * weight.
PRT_AVX2_INLINE __m256i between(__m256i before, __m256i after, int32_t weight) {
  return _mm256_add_epi32(
      _mm256_slli_epi32(before, WEIGHT_BITS),
      _mm256_mullo_epi32(_mm256_sub_epi32(after, before), _mm256_set1_epi32(weight)));
}

PRT_AVX2 void prt_avx2_blend_s8(const void *input, void *output, const prt_blend *restrict b) {
  for (int32_t left = b->channels; left > 0; left -= 8) {
    // The last step overlaps the one before.
    const int32_t at = b->channels - prt_max(left, 8);
    const __m256i above = between(corner(input, b, 0, at), corner(input, b, 1, at), b->weights[1]);
    const __m256i below = between(corner(input, b, 2, at), corner(input, b, 3, at), b->weights[1]);
    const __m256i sum = between(above, below, b->weights[0]);
    // Halves round away from zero.
    const __m256i half =
        _mm256_add_epi32(_mm256_set1_epi32(1 << (2 * WEIGHT_BITS - 1)), _mm256_srai_epi32(sum, 31));
    store(output, b, at, _mm256_srai_epi32(_mm256_add_epi32(sum, half), 2 * WEIGHT_BITS));
  }
}

PRT_AVX2_INLINE __m256 weighted(__m256i values, float y, float x) {
  const __m256 real = _mm256_cvtepi32_ps(_mm256_sub_epi32(values, _mm256_set1_epi32(INT8_MIN)));
  return _mm256_mul_ps(_mm256_mul_ps(real, _mm256_set1_ps(y)), _mm256_set1_ps(x));
}

PRT_AVX2 void prt_avx2_blend_s8_in_floats(const void *input, void *output,
                                          const prt_blend *restrict b) {
  float y;
  float x;
  memcpy(&y, &b->weights[0], sizeof y);
  memcpy(&x, &b->weights[1], sizeof x);
  for (int32_t left = b->channels; left > 0; left -= 8) {
    const int32_t at = b->channels - prt_max(left, 8);
    __m256 sum = weighted(corner(input, b, 0, at), 1 - y, 1 - x);
    sum = _mm256_add_ps(sum, weighted(corner(input, b, 2, at), y, 1 - x));
    sum = _mm256_add_ps(sum, weighted(corner(input, b, 1, at), 1 - y, x));
    sum = _mm256_add_ps(sum, weighted(corner(input, b, 3, at), y, x));
    const __m256i whole = _mm256_cvttps_epi32(_mm256_add_ps(sum, _mm256_set1_ps(0.5F)));
    store(output, b, at, _mm256_add_epi32(whole, _mm256_set1_epi32(INT8_MIN)));
  }
}

#endif
