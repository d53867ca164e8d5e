// Tables of bytes, and the search for the largest byte.
#include "avx2.h"

#if PRT_HAS_AVX2
#include "rescale.h"

enum { STEP = 32, PIECES = 8, AT_ONCE = 3 };

PRT_AVX2_INLINE __m256i sign_bits(void) { return _mm256_set1_epi8(INT8_MIN); }

// The table between int8 and uint8.
PRT_AVX2_INLINE bool only_flips_signs(const uint8_t *table) {
  uint8_t differences = 0;
  for (int i = 0; i < 256; i++) differences |= (uint8_t)(table[i] ^ i ^ 0x80);
  return !differences;
}

// A shuffle looks up 16 entries, and gives 0 for a negative index. So each half of the table is in
// pieces that hold their difference from the piece before, and an index collects all up to its own.
// `count` vectors share each load of a piece.
PRT_AVX2_INLINE void look_up(__m256i pieces[2][PIECES], const uint8_t *input, uint8_t *output,
                             int count) {
  __m256i indices[AT_ONCE];
  __m256i halves[AT_ONCE][2] = {0};
  PRT_UNROLL
  for (int i = 0; i < count; i++)
    indices[i] = _mm256_andnot_si256(sign_bits(), prt_load(input + i * STEP));
  PRT_UNROLL
  for (int piece = 0; piece < PIECES; piece++) {
    PRT_UNROLL
    for (int i = 0; i < count; i++) {
      PRT_UNROLL
      for (int half = 0; half < 2; half++) {
        halves[i][half] =
            _mm256_xor_si256(halves[i][half], _mm256_shuffle_epi8(pieces[half][piece], indices[i]));
      }
      indices[i] = _mm256_sub_epi8(indices[i], _mm256_set1_epi8(16));
      // Keeps the compiler from holding a constant for each piece, or every shuffle's result.
      __asm__("" : "+x"(indices[i]), "+x"(halves[i][0]), "+x"(halves[i][1]));
    }
  }
  PRT_UNROLL
  for (int i = 0; i < count; i++) {
    _mm256_storeu_si256((__m256i *)(output + i * STEP),
                        _mm256_blendv_epi8(halves[i][0], halves[i][1], prt_load(input + i * STEP)));
  }
}

PRT_AVX2 int32_t prt_avx2_lookup(uint8_t *output, const uint8_t *input, const uint8_t *table,
                                 int32_t count) {
  const int32_t whole = count / STEP * STEP;
  if (whole && only_flips_signs(table)) {
    for (int32_t at = 0; at < whole; at += STEP)
      _mm256_storeu_si256((__m256i *)(output + at),
                          _mm256_xor_si256(prt_load(input + at), sign_bits()));
  } else if (whole) {
    __m256i pieces[2][PIECES];
    for (int half = 0; half < 2; half++) {
      __m256i before = _mm256_setzero_si256();
      for (int piece = 0; piece < PIECES; piece++, table += 16) {
        const __m256i entries =
            _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table));
        pieces[half][piece] = _mm256_xor_si256(entries, before);
        before = entries;
      }
    }
    int32_t at = 0;
    for (; whole - at >= AT_ONCE * STEP; at += AT_ONCE * STEP)
      look_up(pieces, input + at, output + at, AT_ONCE);
    for (; at < whole; at += STEP) look_up(pieces, input + at, output + at, 1);
  }
  return whole;
}

// The 16 bytes from `at` on, or else the last 16.
PRT_AVX2_INLINE __m128i sixteen(const int8_t *row, int32_t length, int32_t at) {
  return _mm_loadu_si128((const __m128i *)(row + prt_min(at, length - 16)));
}

PRT_AVX2 int32_t prt_avx2_index_of_largest(const int8_t *row, int32_t length) {
  __m128i largest = sixteen(row, length, length);
  for (int32_t at = 0; at < length - 16; at += 16)
    largest = _mm_max_epi8(largest, sixteen(row, length, at));
  // One instruction finds the least of eight unsigned words, so the order is reversed for it.
  const __m128i reverse = _mm_set1_epi8(INT8_MAX);
  __m128i least = _mm_xor_si128(largest, reverse);
  least = _mm_minpos_epu16(_mm_min_epu8(least, _mm_srli_epi16(least, 8)));
  largest = _mm_xor_si128(_mm_broadcastb_epi8(least), reverse);
  for (int32_t at = 0;; at += 16) {
    const int found = _mm_movemask_epi8(_mm_cmpeq_epi8(largest, sixteen(row, length, at)));
    if (found) return prt_min(at, length - 16) + __builtin_ctz((unsigned)found);
  }
}

#endif
