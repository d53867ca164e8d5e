// The product of two float32 matrices that are both known only when the model runs.
#include "avx2.h"

#if PRT_HAS_AVX2
#include "floats.h"

enum { ROWS = 6 };

// `rows` by `count` results. The columns fill `vectors`, or else a part of one.
PRT_AVX2_INLINE void multiply(const prt_matmul_f32 *product, ptrdiff_t row, ptrdiff_t column,
                              int rows, int vectors, int32_t count) {
  const ptrdiff_t depth = product->depth;
  const float *a = product->a + row * depth;
  __m256 sums[ROWS][2];
  PRT_UNROLL
  for (int y = 0; y < rows; y++) sums[y][0] = sums[y][1] = _mm256_setzero_ps();
  for (ptrdiff_t k = 0; k < depth; k++) {
    __m256 b[2];
    PRT_UNROLL
    for (int v = 0; v < vectors; v++)
      b[v] = prt_load_floats(product->b + k * product->columns + column + 8 * v, count);
    PRT_UNROLL
    for (int y = 0; y < rows; y++) {
      const __m256 factor = _mm256_set1_ps(a[y * depth + k]);
      PRT_UNROLL
      for (int v = 0; v < vectors; v++) sums[y][v] = _mm256_fmadd_ps(factor, b[v], sums[y][v]);
    }
  }
  PRT_UNROLL
  for (int y = 0; y < rows; y++) {
    float *output = product->output + (row + y) * product->columns + column;
    PRT_UNROLL
    for (int v = 0; v < vectors; v++) prt_store_floats(output + 8 * v, sums[y][v], count);
  }
}

PRT_AVX2_INLINE void multiply_columns(const prt_matmul_f32 *product, int32_t column, int vectors,
                                      int32_t count) {
  int32_t row = 0;
  for (; product->rows - row >= ROWS; row += ROWS)
    multiply(product, row, column, ROWS, vectors, count);
  for (; product->rows - row >= 2; row += 2) multiply(product, row, column, 2, vectors, count);
  if (row < product->rows) multiply(product, row, column, 1, vectors, count);
}

PRT_AVX2 void prt_avx2_matmul_f32(const prt_matmul_f32 *given) {
  const prt_matmul_f32 product = *given;
  if (product.columns == 1 && product.rows >= 8 && product.depth >= 8) {
    // A matrix times a vector is a dense layer.
    prt_avx2_dense_f32(&(prt_conv){.input_channels = product.depth,
                                   .output_channels = product.rows,
                                   .input = product.b,
                                   .weights = product.a,
                                   .output = product.output,
                                   .bounds = {-__builtin_inff(), __builtin_inff()}},
                       NULL);
    return;
  }
  int32_t column = 0;
  for (; product.columns - column >= 16; column += 16) multiply_columns(&product, column, 2, 16);
  for (; product.columns - column >= 8; column += 8) multiply_columns(&product, column, 1, 8);
  if (column < product.columns) multiply_columns(&product, column, 1, product.columns & 7);
}

#endif
