// Loading, bounding, adding up and storing vectors of eight floats.
#ifndef PRT_AVX2_FLOATS_H
#define PRT_AVX2_FLOATS_H

#include "rescale.h"

PRT_AVX2_INLINE __m256i prt_lane_numbers(void) { return _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7); }

PRT_AVX2_INLINE __m256i prt_first_lanes(int32_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), prt_lane_numbers());
}

// Reads no more than `count`. The other lanes are zero.
PRT_AVX2_INLINE __m256 prt_load_floats(const float *from, int32_t count) {
  return count >= 8 ? _mm256_loadu_ps(from) : _mm256_maskload_ps(from, prt_first_lanes(count));
}

// In pieces, since some CPUs are slow at a masked store.
PRT_AVX2_INLINE void prt_store_floats(void *to, __m256 values, int32_t count) {
  if (count >= 8) {
    _mm256_storeu_ps(to, values);
    return;
  }
  prt_store_bytes(to, _mm_castps_si128(_mm256_castps256_ps128(values)), 4 * prt_min(count, 4));
  if (count > 4) {
    prt_store_bytes((uint8_t *)to + 16, _mm_castps_si128(_mm256_extractf128_ps(values, 1)),
                    4 * (count - 4));
  }
}

// The bounds come first, so that a NaN stays one.
PRT_AVX2_INLINE __m256 prt_bounded(__m256 values, prt_range_f32 bounds) {
  return _mm256_min_ps(_mm256_set1_ps(bounds.high),
                       _mm256_max_ps(_mm256_set1_ps(bounds.low), values));
}

PRT_AVX2_INLINE __m256 prt_add_lanes(__m256 a, __m256 b, bool integers) {
  return integers
             ? _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(a), _mm256_castps_si256(b)))
             : _mm256_add_ps(a, b);
}

// Lane n of the result is the sum of all lanes of sums[n].
PRT_AVX2_INLINE __m256 prt_totals(const __m256 *sums, bool integers) {
  __m256 pairs[4];
  __m256 quads[2];
  PRT_UNROLL
  for (int i = 0; i < 4; i++)
    pairs[i] = prt_add_lanes(_mm256_unpacklo_ps(sums[2 * i], sums[2 * i + 1]),
                             _mm256_unpackhi_ps(sums[2 * i], sums[2 * i + 1]), integers);
  PRT_UNROLL
  for (int i = 0; i < 2; i++)
    quads[i] = prt_add_lanes(_mm256_shuffle_ps(pairs[2 * i], pairs[2 * i + 1], 0x44),
                             _mm256_shuffle_ps(pairs[2 * i], pairs[2 * i + 1], 0xEE), integers);
  return prt_add_lanes(_mm256_blend_ps(quads[0], quads[1], 0xF0),
                       _mm256_permute2f128_ps(quads[0], quads[1], 0x21), integers);
}

#endif
