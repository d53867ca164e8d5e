// An int8 matrix times a vector, as int32 sums that wrap.
#ifndef PRT_MVE_DOT_ROWS_H
#define PRT_MVE_DOT_ROWS_H

#include "../loops.h"

// Neither count is 0.
typedef struct prt_mve_matrix {
  const int8_t *values;
  int32_t rows;
  int32_t length;
} prt_mve_matrix;

// For each row, its start plus its product with the vector. `starts` may be `sums`.
void prt_mve_dot_rows(const prt_mve_matrix *matrix, const int8_t *vector, const int32_t *starts,
                      int32_t *sums);

// For each row, its start plus `factor` times its total. `starts` may be NULL, and is not `sums`.
void prt_mve_add_row_totals(const prt_mve_matrix *matrix, int32_t factor, const int32_t *starts,
                            int32_t *sums);

#endif
