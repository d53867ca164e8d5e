// Rows of int8 weights times a vector of int16, four rows at a time.
#ifndef PRT_FOUR_ROWS_H
#define PRT_FOUR_ROWS_H

#include "pairs.h"

// Writes each row's sum of products, or with `adds` adds it on, wrapping. `vector` has the even and
// then the odd pair of each group of four values. There is a group or more, and `rows` is a
// positive multiple of four.
typedef struct prt_wide_rows {
  const prt_pair *vector;
  int32_t groups;
  const int8_t *weights;
  int32_t row_length;
  int32_t rows;
  int32_t *sums;
  bool adds;
} prt_wide_rows;

void prt_sum_wide_rows(const prt_wide_rows *work);

#endif
