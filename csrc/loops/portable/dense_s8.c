// Layers that are a matrix times a vector: a dense layer, whose rows are its channels, and a 1x1
// convolution with one output channel, whose rows are its pixels.
#include "../columns.h"
#include "../row_sums.h"
#include "narrow.h"
#include "portable.h"

enum { ROWS_AT_ONCE = 128 };

// What becomes of each row's sum.
typedef struct row_results {
  int32_t share;        // added to all
  const int32_t *bias;  // for each, or NULL
  int32_t scale_step;
} row_results;

typedef void (*row_summer)(const prt_row_sums *work);

// Most dense layers have a bias, one scale, and weights with no zero point.
PRT_OFTEN PRT_NEVER_INLINE void narrow_alike(const int32_t *sums, const int32_t *bias,
                                             int32_t count, const prt_conv *conv, int8_t *output) {
  const prt_factor factor = prt_factor_of(*conv->scales);
  const int32_t nudge = prt_nudge_of(conv->range.zero_point);
  for (const int32_t *end = sums + count; sums != end; sums += 4, bias += 4, output += 4) {
    int32_t four[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) four[i] = prt_wrapping_add(sums[i], bias[i]);
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) output[i] = prt_narrow_usual(four[i], factor, nudge);
  }
}

static void narrow_rows(const prt_conv *conv, const row_results *results, int32_t first,
                        const prt_row_sums *some) {
  const int32_t *bias = results->bias ? results->bias + first : NULL;
  int8_t *output = (int8_t *)conv->output + first;
  int32_t i = 0;
  if (bias && !results->share && !results->scale_step && prt_is_usual(*conv->scales)) {
    i = some->rows & ~3;
    narrow_alike(some->sums, bias, i, conv, output);
  }
  for (; i < some->rows; i++) {
    const int32_t more = prt_wrapping_add(bias ? bias[i] : 0, results->share);
    output[i] =
        prt_narrow(prt_wrapping_add(some->sums[i], more),
                   conv->scales + (first + i) * results->scale_step, conv->range.zero_point);
  }
}

PRT_SELDOM static void multiply_rows(const prt_conv *conv, const prt_row_sums *all,
                                     const row_results *results, row_summer sum_rows) {
  int32_t sums[ROWS_AT_ONCE];
  prt_row_sums some = *all;
  some.sums = sums;
  for (int32_t first = 0; first < all->rows; first += some.rows) {
    some.weights = all->weights + first * all->depth;
    some.rows = prt_min(all->rows - first, ROWS_AT_ONCE);
    sum_rows(&some);
    narrow_rows(conv, results, first, &some);
  }
  prt_apply_bounds(conv->output, all->rows, &conv->range);
}

// What a zero point of the matrix adds to every row's sum.
static int32_t share_of_vector(const prt_row_sums *work, int32_t zero_point) {
  const int32_t start =
      (int32_t)((uint32_t)(work->zero_point * zero_point) * (uint32_t)work->depth);
  return zero_point ? prt_add_weights(start, -zero_point, work->vector, work->depth, 1) : 0;
}

bool prt_takes_dense(const prt_conv *conv, bool has_scratch) {
  (void)has_scratch;
  return conv->scales && prt_is_matrix_product(conv) &&
         (conv->output_channels == 1 || prt_is_one_row(conv));
}

PRT_SELDOM static void run_dense(const prt_conv *conv, row_summer sum_rows) {
  const int32_t input_zero_point = conv->folded ? 0 : conv->input_zero_point;
  const int32_t *bias = conv->bias;
  prt_row_sums work = {conv->input,           input_zero_point,     conv->weights,
                       conv->output_channels, conv->input_channels, NULL};
  row_results results = {0, bias, conv->scale_step};
  int32_t matrix_zero_point = conv->weight_zero_point;
  if (conv->output_channels == 1) {
    work.vector = conv->weights;
    work.zero_point = conv->weight_zero_point;
    work.weights = conv->input;
    work.rows = prt_output_pixels(conv);
    results = (row_results){bias ? *bias : 0, NULL, 0};
    matrix_zero_point = input_zero_point;
  }
  results.share = prt_wrapping_add(results.share, share_of_vector(&work, matrix_zero_point));
  multiply_rows(conv, &work, &results, sum_rows);
}

void prt_dense_s8_portable(const prt_conv *conv, void *scratch) {
  (void)scratch;
  run_dense(conv, prt_sum_rows);
}

void prt_tiny_dense_s8_portable(const prt_conv *conv, void *scratch) {
  (void)scratch;
  run_dense(conv, prt_sum_rows_plainly);
}
