// prt_rescale and prt_finish_s8 for sixteen lanes, to the bit.
#ifndef PRT_AVX512_RESCALE_H
#define PRT_AVX512_RESCALE_H

#include <immintrin.h>

#include "../avx2/rescale_mode.h"
#include "avx512.h"

// Except under PRT_RESCALE_ANY, one 64-bit sum holds both roundings, as in avx2/rescale.h.
// Here PRT_RESCALE_POSITIVE also needs every scale to shift right.
typedef struct prt_rescaler {
  __m512i left;
  __m512i right;
  __m512i even_multipliers;
  __m512i odd_multipliers;
  __m512i even_nudges;
  __m512i odd_nudges;
  __m512i sign_shifts;  // 31, or 32 for none
} prt_rescaler;

// `count` is at least 0.
static inline uint64_t prt_first_bits(ptrdiff_t count) {
  return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

PRT_AVX512_INLINE __m512i prt_odd_lanes(__m512i values) {
  return _mm512_shuffle_epi32(values, _MM_PERM_DDBB);
}

PRT_AVX512_INLINE prt_rescaler prt_make_rescaler(__m512i multipliers, __m512i shifts,
                                                 prt_rescale_mode mode) {
  const __m512i one = _mm512_set1_epi32(1);
  prt_rescaler made = {.left = _mm512_max_epi32(shifts, _mm512_setzero_si512()),
                       .even_multipliers = multipliers,
                       .odd_multipliers = prt_odd_lanes(multipliers)};
  made.right = _mm512_sub_epi32(made.left, shifts);
  if (mode == PRT_RESCALE_ANY) return made;
  const __m512i halves = _mm512_srli_epi32(_mm512_sllv_epi32(one, made.right), 1);
  const __m512i first_half = _mm512_set1_epi64((int64_t)1 << 31);
  made.even_nudges = _mm512_or_si512(_mm512_slli_epi64(halves, 32), first_half);
  made.odd_nudges = _mm512_mask_mov_epi32(halves, 0x5555, first_half);
  made.left = _mm512_add_epi32(made.left, one);
  made.sign_shifts = _mm512_sub_epi32(_mm512_set1_epi32(32), _mm512_min_epi32(made.right, one));
  if (mode == PRT_RESCALE_SMALL) return made;
  // The values are not doubled, so the last shift is one shorter.
  made.even_nudges = _mm512_srli_epi64(made.even_nudges, 1);
  made.odd_nudges = _mm512_srli_epi64(made.odd_nudges, 1);
  made.right = _mm512_sub_epi32(made.right, one);
  return made;
}

PRT_AVX512_INLINE prt_rescaler prt_spread_scale(prt_scale scale, prt_rescale_mode mode) {
  return prt_make_rescaler(_mm512_set1_epi32(scale.multiplier), _mm512_set1_epi32(scale.shift),
                           mode);
}

// Reads `count`, which is from 1 to 16.
PRT_AVX512_INLINE prt_rescaler prt_load_scales(const prt_scale *scales, int32_t count,
                                               prt_rescale_mode mode) {
  const __m512i evens =
      _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
  const __m512i odds = _mm512_add_epi32(evens, _mm512_set1_epi32(1));
  const uint64_t present = prt_first_bits(count);
  const __m512i low = _mm512_maskz_loadu_epi64((__mmask8)present, scales);
  const __m512i high =
      _mm512_maskz_loadu_epi64((__mmask8)(present >> 8), scales + prt_min(count, 8));
  return prt_make_rescaler(_mm512_permutex2var_epi32(low, evens, high),
                           _mm512_permutex2var_epi32(low, odds, high), mode);
}

PRT_AVX512_INLINE __m512i prt_rescale16(__m512i values, const prt_rescaler *r,
                                        prt_rescale_mode mode) {
  if (mode != PRT_RESCALE_POSITIVE) values = _mm512_sllv_epi32(values, r->left);
  __m512i even = _mm512_mul_epi32(values, r->even_multipliers);
  __m512i odd = _mm512_mul_epi32(prt_odd_lanes(values), r->odd_multipliers);
  if (mode != PRT_RESCALE_ANY) {
    __m512i high = _mm512_mask_shuffle_epi32(_mm512_add_epi64(odd, r->odd_nudges), 0x5555,
                                             _mm512_add_epi64(even, r->even_nudges), _MM_PERM_DDBB);
    if (mode == PRT_RESCALE_SMALL)
      high = _mm512_sub_epi32(high, _mm512_srlv_epi32(values, r->sign_shifts));
    return _mm512_srav_epi32(high, r->right);
  }
  const __m512i one = _mm512_set1_epi32(1);
  const __m512i nudge = _mm512_set1_epi64(1 << 30);
  even = _mm512_srli_epi64(_mm512_add_epi64(even, nudge), 31);
  odd = _mm512_slli_epi64(_mm512_add_epi64(odd, nudge), 1);
  const __m512i high = _mm512_mask_mov_epi32(odd, 0x5555, even);
  const __m512i mask = _mm512_sub_epi32(_mm512_sllv_epi32(one, r->right), one);
  const __m512i threshold =
      _mm512_add_epi32(_mm512_srli_epi32(mask, 1), _mm512_srli_epi32(high, 31));
  const __m512i shifted = _mm512_srav_epi32(high, r->right);
  return _mm512_mask_add_epi32(
      shifted, _mm512_cmpgt_epi32_mask(_mm512_and_si512(high, mask), threshold), shifted, one);
}

typedef struct prt_range_vectors {
  __m512i zero_point;  // in 16 bits
  __m512i low;
  __m512i high;
} prt_range_vectors;

PRT_AVX512_INLINE prt_range_vectors prt_spread_range(prt_range_s8 range) {
  return (prt_range_vectors){_mm512_set1_epi16((int16_t)range.zero_point),
                             _mm512_set1_epi8((char)range.low), _mm512_set1_epi8((char)range.high)};
}

// Each quarter of the result has four bytes from that quarter of each vector in turn.
PRT_AVX512_INLINE __m512i prt_narrow(const __m512i four[4], const prt_range_vectors *range) {
  const __m512i bytes = _mm512_packs_epi16(
      _mm512_adds_epi16(_mm512_packs_epi32(four[0], four[1]), range->zero_point),
      _mm512_adds_epi16(_mm512_packs_epi32(four[2], four[3]), range->zero_point));
  return _mm512_min_epi8(_mm512_max_epi8(bytes, range->low), range->high);
}

PRT_AVX512_INLINE __m512i prt_narrow_in_order(const __m512i four[4],
                                              const prt_range_vectors *range) {
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  return _mm512_permutexvar_epi32(order, prt_narrow(four, range));
}

// Adds the products of unsigned and signed bytes, in fours. With the intrinsics, GCC 12 copies each
// sum to another register and back.
PRT_AVX512_INLINE __m512i prt_dot_bytes(__m512i sums, __m512i unsigned_bytes, __m512i bytes) {
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(bytes));
  return sums;
}

// The same for int16, in pairs.
PRT_AVX512_INLINE __m512i prt_dot_words(__m512i sums, __m512i a, __m512i b) {
  __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  return sums;
}

#endif
