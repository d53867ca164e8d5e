// prt_rescale and prt_finish_s8 for eight lanes, to the bit.
#ifndef PRT_AVX2_RESCALE_H
#define PRT_AVX2_RESCALE_H

#include <immintrin.h>

#include "rescale_mode.h"

// While twice a value still fits 32 bits, one 64-bit sum can hold both roundings: the high half of
// 2 * value * multiplier + 2^31 + half * 2^32 is the first result plus the second's half. A
// negative value then takes 1 off, so that halves round away from zero.
typedef struct prt_rescaler {
  _Alignas(32) int32_t left[8];  // plus 1
  int32_t even_multipliers[8];
  int32_t odd_multipliers[8];
  int64_t even_nudges[4];
  int64_t odd_nudges[4];
  int32_t sign_shifts[8];  // 31, or 32 for none
  int32_t right[8];
} prt_rescaler;

static inline void prt_set_rescaler(prt_rescaler *rescaler, int lane, prt_scale scale) {
  int32_t right = prt_max(-scale.shift, 0);
  rescaler->left[lane] = prt_max(scale.shift, 0) + 1;
  (lane % 2 ? rescaler->odd_multipliers : rescaler->even_multipliers)[lane & ~1] = scale.multiplier;
  (lane % 2 ? rescaler->odd_nudges : rescaler->even_nudges)[lane / 2] =
      ((int64_t)1 << 31) + (((int64_t)1 << right) / 2 << 32);
  rescaler->sign_shifts[lane] = right ? 31 : 32;
  rescaler->right[lane] = right;
}

PRT_AVX2_INLINE __m256i prt_load(const void *from) { return _mm256_loadu_si256(from); }

// As prt_set_rescaler, for values that are first shifted left by `bits`.
PRT_AVX2_INLINE void prt_set_every_lane(prt_rescaler *rescaler, prt_scale scale, int32_t bits) {
  prt_rescaler one;
  prt_set_rescaler(&one, 0, scale);
  __m256i multipliers = _mm256_set1_epi32(scale.multiplier);
  __m256i nudges = _mm256_set1_epi64x(one.even_nudges[0]);
  _mm256_store_si256((__m256i *)rescaler->left, _mm256_set1_epi32(one.left[0] + bits));
  _mm256_store_si256((__m256i *)rescaler->even_multipliers, multipliers);
  _mm256_store_si256((__m256i *)rescaler->odd_multipliers, multipliers);
  _mm256_store_si256((__m256i *)rescaler->even_nudges, nudges);
  _mm256_store_si256((__m256i *)rescaler->odd_nudges, nudges);
  _mm256_store_si256((__m256i *)rescaler->sign_shifts, _mm256_set1_epi32(one.sign_shifts[0]));
  _mm256_store_si256((__m256i *)rescaler->right, _mm256_set1_epi32(one.right[0]));
}

PRT_AVX2_INLINE __m256i prt_rescale8(__m256i values, const prt_rescaler *r, prt_rescale_mode mode) {
  const __m256i one = _mm256_set1_epi32(1);
  __m256i raised =
      _mm256_sllv_epi32(values, mode == PRT_RESCALE_ANY ? _mm256_sub_epi32(prt_load(r->left), one)
                                                        : prt_load(r->left));
  __m256i even = _mm256_mul_epi32(raised, prt_load(r->even_multipliers));
  __m256i odd = _mm256_mul_epi32(_mm256_shuffle_epi32(raised, 0xF5), prt_load(r->odd_multipliers));
  if (mode != PRT_RESCALE_ANY) {
    even = _mm256_add_epi64(even, prt_load(r->even_nudges));
    odd = _mm256_add_epi64(odd, prt_load(r->odd_nudges));
    __m256i high = _mm256_blend_epi32(_mm256_shuffle_epi32(even, 0xF5), odd, 0xAA);
    if (mode == PRT_RESCALE_SMALL)
      high = _mm256_sub_epi32(high, _mm256_srlv_epi32(raised, prt_load(r->sign_shifts)));
    return _mm256_srav_epi32(high, prt_load(r->right));
  }
  const __m256i nudge = _mm256_set1_epi64x(1 << 30);
  __m256i high = _mm256_blend_epi32(_mm256_srli_epi64(_mm256_add_epi64(even, nudge), 31),
                                    _mm256_slli_epi64(_mm256_add_epi64(odd, nudge), 1), 0xAA);
  __m256i mask = _mm256_sub_epi32(_mm256_sllv_epi32(one, prt_load(r->right)), one);
  __m256i threshold = _mm256_add_epi32(_mm256_srli_epi32(mask, 1), _mm256_srli_epi32(high, 31));
  return _mm256_sub_epi32(_mm256_srav_epi32(high, prt_load(r->right)),
                          _mm256_cmpgt_epi32(_mm256_and_si256(high, mask), threshold));
}

typedef struct prt_range_vectors {
  __m256i zero_point;
  __m128i low;
  __m128i high;
} prt_range_vectors;

PRT_AVX2_INLINE prt_range_vectors prt_spread_range(prt_range_s8 range) {
  return (prt_range_vectors){_mm256_set1_epi16((int16_t)range.zero_point),
                             _mm_set1_epi8((char)range.low), _mm_set1_epi8((char)range.high)};
}

// The bytes come out as a[0..3], b[0..3], a[4..7], b[4..7].
PRT_AVX2_INLINE __m128i prt_narrow(__m256i a, __m256i b, const prt_range_vectors *range) {
  __m256i words = _mm256_adds_epi16(_mm256_packs_epi32(a, b), range->zero_point);
  __m128i bytes =
      _mm_packs_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
  return _mm_min_epi8(_mm_max_epi8(bytes, range->low), range->high);
}

PRT_AVX2_INLINE __m128i prt_narrow_in_order(__m256i a, __m256i b, const prt_range_vectors *range) {
  return _mm_shuffle_epi32(prt_narrow(a, b, range), 0xD8);
}

PRT_AVX2_INLINE void prt_store_bytes(uint8_t *to, __m128i bytes, int32_t count) {
  if (count == 16) {
    _mm_storeu_si128((__m128i *)to, bytes);
    return;
  }
  if (count & 8) {
    _mm_storel_epi64((__m128i *)to, bytes);
    bytes = _mm_unpackhi_epi64(bytes, bytes);
    to += 8;
  }
  uint64_t rest = (uint64_t)_mm_cvtsi128_si64(bytes);
  PRT_UNROLL
  for (int32_t size = 4; size; size /= 2) {
    if (!(count & size)) continue;
    memcpy(to, &rest, (size_t)size);
    to += size;
    rest >>= 8 * size;
  }
}

#endif
