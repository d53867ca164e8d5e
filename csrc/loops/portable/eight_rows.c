// A matrix times a vector, for CPUs with many registers and no vectors.
#include "../row_sums.h"
#include "narrow.h"
#include "portable.h"

#if PRT_HAS_MANY_REGISTERS
enum { ROWS_IN_BLOCK = 8 };

PRT_ALWAYS_INLINE void add_column(const int8_t *const rows[], ptrdiff_t at, int32_t value,
                                  uint32_t sums[]) {
#pragma GCC unroll 8
  for (int row = 0; row < ROWS_IN_BLOCK; row++) {
    sums[row] += (uint32_t)(value * rows[row][at]);
    PRT_SETTLE_ONE(sums[row]);
  }
}

PRT_ALWAYS_INLINE void sum_eight_rows(const prt_row_sums *work, int32_t first, int32_t zero_point) {
  const int8_t *rows[ROWS_IN_BLOCK];
  uint32_t sums[ROWS_IN_BLOCK] = {0};
#pragma GCC unroll 8
  for (int row = 0; row < ROWS_IN_BLOCK; row++)
    rows[row] = work->weights + (first + row) * work->depth;
  const int8_t *x = work->vector;
  for (const int8_t *end = x + (work->depth & ~7); x != end; x += 8) {
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) add_column(rows, i, x[i] - zero_point, sums);
#pragma GCC unroll 8
    for (int row = 0; row < ROWS_IN_BLOCK; row++) rows[row] += 8;
  }
  for (int32_t i = 0; i < work->depth % 8; i++) add_column(rows, i, x[i] - zero_point, sums);
#pragma GCC unroll 8
  for (int row = 0; row < ROWS_IN_BLOCK; row++) work->sums[first + row] = (int32_t)sums[row];
}

int32_t prt_sum_rows_in_eights(const prt_row_sums *work) {
  int32_t first = 0;
  for (; work->rows - first >= ROWS_IN_BLOCK; first += ROWS_IN_BLOCK) {
    if (work->zero_point) {
      sum_eight_rows(work, first, work->zero_point);
    } else {
      sum_eight_rows(work, first, 0);
    }
  }
  return first;
}
#endif
