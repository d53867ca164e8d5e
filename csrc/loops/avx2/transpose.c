// Transposing elements of four bytes, in blocks of four rows and eight columns.
#include "avx2.h"

#if PRT_HAS_AVX2
#include "rescale.h"

// A strip's columns share a pass down a band of rows, so that cache lines are used whole.
enum { ROWS = 4, COLUMNS = 8, STRIP = 16, BAND = 64 };

// Eight columns become four rows. Loading by halves saves the shuffles between them.
PRT_AVX2_INLINE void transpose_block(uint8_t *to, ptrdiff_t to_row, const uint8_t *from,
                                     ptrdiff_t from_column) {
  __m256i columns[4];
  PRT_UNROLL
  for (int i = 0; i < 4; i++) {
    const __m128i low = _mm_loadu_si128((const __m128i *)(from + i * from_column));
    const __m128i high = _mm_loadu_si128((const __m128i *)(from + (i + 4) * from_column));
    columns[i] = _mm256_inserti128_si256(_mm256_castsi128_si256(low), high, 1);
  }
  const __m256i pairs[4] = {
      _mm256_unpacklo_epi32(columns[0], columns[1]), _mm256_unpacklo_epi32(columns[2], columns[3]),
      _mm256_unpackhi_epi32(columns[0], columns[1]), _mm256_unpackhi_epi32(columns[2], columns[3])};
  PRT_UNROLL
  for (int i = 0; i < 4; i += 2) {
    _mm256_storeu_si256((__m256i *)(to + i * to_row),
                        _mm256_unpacklo_epi64(pairs[i], pairs[i + 1]));
    _mm256_storeu_si256((__m256i *)(to + (i + 1) * to_row),
                        _mm256_unpackhi_epi64(pairs[i], pairs[i + 1]));
  }
}

// Where the blocks do not divide the plane, the last ones overlap those before them.
PRT_AVX2 void prt_avx2_transpose_words(uint8_t *to, ptrdiff_t to_row, const uint8_t *from,
                                       ptrdiff_t from_column, int32_t rows, int32_t columns) {
  for (ptrdiff_t band = 0; band < rows; band += BAND) {
    for (ptrdiff_t strip = 0; strip < columns; strip += STRIP) {
      for (ptrdiff_t row = band; row < band + BAND && row < rows; row += ROWS) {
        const ptrdiff_t y = prt_min((int32_t)row, rows - ROWS);
        for (ptrdiff_t column = strip; column < strip + STRIP && column < columns;
             column += COLUMNS) {
          const ptrdiff_t x = prt_min((int32_t)column, columns - COLUMNS);
          transpose_block(to + y * to_row + x * 4, to_row, from + x * from_column + y * 4,
                          from_column);
        }
      }
    }
  }
}

#endif
