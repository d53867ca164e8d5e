// An int8 matrix times a vector, as int32 sums, for kernels that do not end in int8.
#ifndef PRT_ROW_SUMS_H
#define PRT_ROW_SUMS_H

#include "arithmetic.h"

typedef struct prt_row_sums {
  const int8_t *vector;
  int32_t zero_point;  // of the vector
  const int8_t *weights;
  int32_t rows;
  int32_t depth;
  int32_t *sums;  // they wrap
} prt_row_sums;

void prt_sum_rows(const prt_row_sums *work);
// The same with no unrolled loop, which saves firmware a kilobyte or two.
void prt_sum_rows_plainly(const prt_row_sums *work);

// Each does as many of the first rows as suit it, and returns their number.
int32_t prt_avx2_sum_rows(const prt_row_sums *work);
int32_t prt_avx512_sum_rows(const prt_row_sums *work);
int32_t prt_mve_sum_rows(const prt_row_sums *work);
int32_t prt_dsp_sum_rows(const prt_row_sums *work);
int32_t prt_sum_rows_in_eights(const prt_row_sums *work);

#endif
