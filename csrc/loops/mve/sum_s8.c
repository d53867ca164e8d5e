// Sums and means of int8 along an axis.
#include "mve.h"

#if PRT_HAS_MVE
#include "dot_rows.h"
#include "rescale.h"

enum { AXIS_SUMS_AT_ONCE = 64 };

// Of `count` columns of a matrix with `step` in a row.
static void total_columns(const int8_t *input, int32_t rows, int32_t step, int32_t count,
                          int32_t *sums) {
  for (int32_t first = 0; first < count; first += PRT_LANES) {
    const mve_pred16_t lanes = vctp32q((uint32_t)(count - first));
    int32x4_t total = vldrwq_s32(sums + first);
    for (int32_t row = 0; row < rows; row++)
      total = vaddq_s32(total, vldrbq_z_s32(input + row * step + first, lanes));
    vstrwq_s32(sums + first, total);
  }
}

void prt_mve_sum_s8(const prt_reduce_attrs *attrs, const int8_t *input, int8_t *output) {
  const int32_t length = attrs->length;
  const int32_t inner = attrs->inner;
  const int32x4_t start = vmulq_n_s32(vdupq_n_s32(length), -attrs->input_zero_point);
  int32_t starts[AXIS_SUMS_AT_ONCE];
  int32_t sums[AXIS_SUMS_AT_ONCE];
  for (int32_t done = 0, count; done < attrs->outer * inner; done += count) {
    const int32_t column = done % inner;
    const int8_t *first = input + (done - column) * length + column;
    count = prt_min(inner == 1 ? attrs->outer - done : inner - column, AXIS_SUMS_AT_ONCE);
    for (int32_t i = 0; i < count; i += PRT_LANES)
      vstrwq_s32((inner == 1 ? starts : sums) + i, start);
    if (inner == 1) {
      prt_mve_add_row_totals(&(prt_mve_matrix){first, count, length}, 1, starts, sums);
    } else {
      total_columns(first, length, inner, count, sums);
    }
    prt_mve_store(
        &(prt_mve_outputs){sums, count, &attrs->scale, 0, &attrs->range, output + done, 1});
  }
}

#endif
