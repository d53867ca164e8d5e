#include "row_sums.h"

#include "avx512/avx512.h"
#include "dsp/dsp.h"
#include "mve/mve.h"
#include "portable/narrow.h"
#include "portable/portable.h"

static int32_t sum_first_rows(const prt_row_sums *work) {
#if PRT_HAS_AVX512
  if (prt_cpu_has_avx512()) return prt_avx512_sum_rows(work);
#endif
#if PRT_HAS_AVX2
  return prt_cpu_has_avx2() ? prt_avx2_sum_rows(work) : 0;
#elif PRT_HAS_MVE
  return prt_mve_sum_rows(work);
#elif PRT_HAS_DSP
  return prt_dsp_sum_rows(work);
#elif PRT_HAS_MANY_REGISTERS
  return prt_sum_rows_in_eights(work);
#else
  (void)work;
  return 0;
#endif
}

static void sum_last_rows(const prt_row_sums *work, int32_t first_row) {
  const int8_t *vector = work->vector;
  const int16_t zero_point = (int16_t)work->zero_point;
  const int32_t depth = work->depth;
  // Two rows share each load of the vector. An odd last row is both.
  for (int32_t row = first_row; row < work->rows; row += 2) {
    const int32_t next = prt_min(row + 1, work->rows - 1);
    const int8_t *first = work->weights + (ptrdiff_t)row * depth;
    const int8_t *second = work->weights + (ptrdiff_t)next * depth;
    uint32_t first_sum = 0;
    uint32_t second_sum = 0;
    for (int32_t i = 0; i < depth; i++) {
      const int16_t value = (int16_t)(vector[i] - zero_point);
      first_sum += (uint32_t)(value * first[i]);
      second_sum += (uint32_t)(value * second[i]);
    }
    work->sums[row] = (int32_t)first_sum;
    work->sums[next] = (int32_t)second_sum;
  }
}

void prt_sum_rows(const prt_row_sums *work) {
  const int32_t done = sum_first_rows(work);
  if (done < work->rows) sum_last_rows(work, done);
}

void prt_sum_rows_plainly(const prt_row_sums *work) { sum_last_rows(work, 0); }
