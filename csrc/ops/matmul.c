// Batched matrix products: (a, b, a walk over both in whole matrices, [attributes,] output).
#include "../loops/wide.h"
#include "checks_s16.h"
#include "walk.h"

enum { A, B, WALK, ATTRS };

typedef struct sizes {
  int32_t rows;
  int32_t depth;
  int32_t columns;
} sizes;

static sizes read_sizes(const packrt_call *call) {
  int32_t last = prt_arg(call, A)->rank - 1;
  return (sizes){prt_dim(call, A, last - 1), prt_dim(call, A, last),
                 prt_dim(call, B, prt_arg(call, B)->rank - 1)};
}

static int32_t matrices(const packrt_call *call, int32_t index) {
  int32_t count = 1;
  for (int32_t axis = 0; axis < prt_arg(call, index)->rank - 2; axis++)
    count *= prt_dim(call, index, axis);
  return count;
}

static packrt_status prepare(const packrt_call *call, const prt_types *types) {
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(call, prt_arg(call, A)->rank >= 2 && prt_arg(call, B)->rank >= 2, "matrices");
  sizes size = read_sizes(call);
  int32_t products = prt_check_walk(call, WALK, matrices(call, A), matrices(call, B));
  PRT_REQUIRE(
      call,
      prt_dim(call, B, prt_arg(call, B)->rank - 2) == size.depth &&
          prt_is_product(prt_elements(call, call->count - 1), products, size.rows, size.columns),
      "matrices and a walk that fit each other");
  return PACKRT_OK;
}

// Computes one row of a product, or all. The offsets are those of a's row, b's matrix and the
// output's row.
typedef void (*row_loop)(const packrt_call *call, sizes size, int32_t a, int32_t b, int32_t output);

static packrt_status run(const packrt_call *call, row_loop loop, bool takes_all_rows) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  sizes size = read_sizes(call);
  const int32_t at_once = takes_all_rows ? size.rows : 1;
  int32_t output = 0;
  for (prt_walk walk = prt_start_walk(call, WALK); prt_next_run(&walk);) {
    for (int32_t i = 0; i < walk.inner.length; i++) {
      int32_t a = (walk.offsets[0] + i * walk.inner.strides[0]) * size.rows;
      int32_t b = (walk.offsets[1] + i * walk.inner.strides[1]) * size.depth * size.columns;
      for (int32_t row = 0; row < size.rows; row += at_once, output += at_once * size.columns)
        loop(call, size, (a + row) * size.depth, b, output);
    }
  }
  return PACKRT_OK;
}

static void row_f32(const packrt_call *call, sizes size, int32_t a, int32_t b, int32_t output) {
  const float *left = (const float *)prt_data(call, A) + a;
  const float *right = (const float *)prt_data(call, B) + b;
  float *sums = (float *)prt_data(call, call->count - 1) + output;
  for (int32_t column = 0; column < size.columns; column++) sums[column] = 0;
  for (int32_t k = 0; k < size.depth; k++, right += size.columns) {
    float factor = left[k];
    for (int32_t column = 0; column < size.columns; column++)
      sums[column] += factor * right[column];
  }
}

static void row_s8(const packrt_call *call, sizes size, int32_t a, int32_t b, int32_t output) {
  enum { TILE = 32 };
  const prt_matmul_s8_attrs attrs = *(const prt_matmul_s8_attrs *)prt_data(call, ATTRS);
  const packrt_tensor *result = prt_arg(call, call->count - 1);
  const int8_t *left = (const int8_t *)prt_data(call, A) + a;
  for (int32_t first = 0, count; first < size.columns; first += count) {
    count = prt_min(TILE, size.columns - first);
    int32_t sums[TILE] = {0};
    for (int32_t k = 0; k < size.depth; k++) {
      const int8_t *right = (const int8_t *)prt_data(call, B) + b + k * size.columns + first;
      int32_t factor = left[k] - attrs.a_zero_point;
      for (int32_t i = 0; i < count; i++)
        sums[i] = prt_wrapping_add(sums[i], factor * (right[i] - attrs.b_zero_point));
    }
    for (int32_t i = 0; i < count; i++) {
      if (result->dtype.bits == 32) {
        ((int32_t *)result->data)[output + first + i] = sums[i];
      } else {
        ((int8_t *)result->data)[output + first + i] =
            (int8_t)prt_finish_s8(prt_rescale(sums[i], attrs.scale), attrs.range);
      }
    }
  }
}

PRT_DEFINE_WIDE(row_s8, (const packrt_call *call, sizes size, int32_t a, int32_t b, int32_t output),
                (call, size, a, b, output))

packrt_status packrt_prepare_batch_matmul_f32(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_FLOAT32, PRT_FLOAT32, PRT_ATTRS, PRT_FLOAT32);
  return prepare(call, types);
}

#if PRT_HAS_AVX2
static void whole_matrix_f32(const packrt_call *call, sizes size, int32_t a, int32_t b,
                             int32_t output) {
  prt_avx2_matmul_f32(&(prt_matmul_f32){
      (const float *)prt_data(call, A) + a, (const float *)prt_data(call, B) + b,
      (float *)prt_data(call, call->count - 1) + output, size.rows, size.depth, size.columns});
}
#endif

packrt_status packrt_op_batch_matmul_f32(packrt_call *call) {
#if PRT_HAS_AVX2
  if (prt_cpu_has_avx2()) return run(call, whole_matrix_f32, true);
#endif
  return run(call, row_f32, false);
}

packrt_status packrt_prepare_batch_matmul_s8(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_INT8, PRT_INT8, PRT_ATTRS, PRT_ATTRS, PRT_INT8 | PRT_INT32);
  PACKRT_TRY(prepare(call, types));
  const prt_matmul_s8_attrs *attrs = prt_data(call, ATTRS);
  PRT_REQUIRE(call,
              PRT_HOLDS(call, ATTRS, prt_matmul_s8_attrs) && prt_is_s8(attrs->a_zero_point) &&
                  prt_is_s8(attrs->b_zero_point) && prt_valid_scales(&attrs->scale, 1) &&
                  prt_valid_range(&attrs->range),
              "valid attributes");
  return PACKRT_OK;
}

packrt_status packrt_op_batch_matmul_s8(packrt_call *call) { return run(call, wide_row_s8, false); }

static void row_s16(const packrt_call *call, sizes size, int32_t a, int32_t b, int32_t output) {
  enum { TILE = 16 };
  const prt_matmul_s16_attrs *attrs = prt_data(call, ATTRS);
  const prt_finish_s16 finish = {NULL, true, &attrs->scale, 0, attrs->bounds};
  const packrt_tensor *result = prt_arg(call, call->count - 1);
  const int16_t *left = (const int16_t *)prt_data(call, A) + a;
  const bool is_wide = prt_arg(call, B)->dtype.bits == 16;
  const int16_t *wide = prt_data(call, B);
  const int8_t *narrow = prt_data(call, B);
  for (int32_t first = 0, count; first < size.columns; first += count) {
    count = prt_min(TILE, size.columns - first);
    int64_t sums[TILE] = {0};
    for (int32_t k = 0; k < size.depth; k++) {
      const int32_t at = b + k * size.columns + first;
      for (int32_t i = 0; i < count; i++) {
        const int32_t product = left[k] * (is_wide ? wide[at + i] : narrow[at + i]);
        sums[i] += product;
      }
    }
    for (int32_t i = 0; i < count; i++) {
      if (result->dtype.bits == 64) {
        ((int64_t *)result->data)[output + first + i] = sums[i];
      } else {
        ((int16_t *)result->data)[output + first + i] = prt_finish_sum(&finish, 0, sums[i]);
      }
    }
  }
}

packrt_status packrt_prepare_batch_matmul_s16(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_INT16, PRT_INT8 | PRT_INT16, PRT_ATTRS, PRT_ATTRS,
                PRT_INT16 | PRT_INT64);
  PACKRT_TRY(prepare(call, types));
  const prt_matmul_s16_attrs *attrs = prt_data(call, ATTRS);
  PRT_REQUIRE(call,
              PRT_HOLDS(call, ATTRS, prt_matmul_s16_attrs) &&
                  prt_are_sum_scales(&attrs->scale, 1) &&
                  prt_are_s16_bounds(attrs->bounds.low, attrs->bounds.high),
              "valid attributes");
  return PACKRT_OK;
}

packrt_status packrt_op_batch_matmul_s16(packrt_call *call) { return run(call, row_s16, false); }
