// A matrix times a vector, which is widened a piece at a time on the stack.
#include "dsp.h"

#if PRT_HAS_DSP
#include "../row_sums.h"
#include "four_rows.h"

// The few that fill no group of four.
PRT_SELDOM static void add_last_columns(const prt_row_sums *work, int32_t rows, int32_t first) {
  for (int32_t column = first; column < work->depth; column++) {
    const int32_t value = work->vector[column] - work->zero_point;
    const int8_t *weights = work->weights + column;
    for (int32_t row = 0; row < rows; row++)
      work->sums[row] = prt_wrapping_add(work->sums[row], value * weights[row * work->depth]);
  }
}

int32_t prt_dsp_sum_rows(const prt_row_sums *work) {
  enum { PIECE_GROUPS = 32 };
  const int32_t rows = work->rows & ~3;
  if (!rows || work->depth < 4) return 0;
  const uint32_t offsets = prt_pair_of(-work->zero_point);
  prt_pair piece[2 * PIECE_GROUPS];
  int32_t done = 0;
  for (int32_t groups; (groups = prt_min((work->depth - done) / 4, PIECE_GROUPS)) > 0;
       done += 4 * groups) {
    const int8_t *from = work->vector + done;
    for (prt_pair *to = piece; to != piece + 2 * groups; to += 2, from += 4) {
      const uint32_t word = prt_load_four(from);
      to[0] = prt_even_plus(word, offsets);
      to[1] = prt_odd_plus(word, offsets);
    }
    prt_sum_wide_rows(&(prt_wide_rows){piece, groups, work->weights + done, work->depth, rows,
                                       work->sums, done > 0});
  }
  if (done < work->depth) add_last_columns(work, rows, done);
  return rows;
}
#endif
