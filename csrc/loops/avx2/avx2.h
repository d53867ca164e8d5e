// Loops for x86-64 with AVX2 and FMA. Only they are compiled for those, so one build runs
// everywhere.
#ifndef PRT_AVX2_H
#define PRT_AVX2_H

#include "../compact.h"
#include "../tiled.h"

// Asking the CPU takes the compiler's support library, which a freestanding build may lack.
#if defined(__x86_64__) && __STDC_HOSTED__ && !defined(PACKRT_PORTABLE_LOOPS) && \
    __has_include("../avx2/rescale.h")
#define PRT_HAS_AVX2 1

#define PRT_AVX2 __attribute__((target("avx2,fma")))
// For loops whose constant arguments are to become unrolled code.
#define PRT_AVX2_INLINE static inline __attribute__((target("avx2,fma"), always_inline))
#define PRT_UNROLL _Pragma("GCC unroll 16")

static inline bool prt_cpu_has_avx2(void) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

extern const prt_tiling prt_avx2_conv_s8;
extern const prt_tiling prt_avx2_depthwise_s8;
extern const prt_tiling prt_avx2_conv_f32;
extern const prt_tiling prt_avx2_few_outputs_f32;
extern const prt_tiling prt_avx2_depthwise_f32;
bool prt_avx2_has_few_outputs(const prt_conv *conv, bool has_scratch);
bool prt_avx2_takes_depthwise_f32(const prt_conv *conv, bool has_scratch);
void prt_avx2_direct_depthwise_f32(const prt_conv *conv, void *scratch);
bool prt_avx2_takes_dense(const prt_conv *conv, bool has_scratch);
void prt_avx2_dense_s8(const prt_conv *conv, void *scratch);
void prt_avx2_dense_f32(const prt_conv *conv, void *scratch);
// For a layer that prt_avx2_takes_dense takes, with int8 weights whose zero point is 0.
void prt_avx2_dense_f32_compact(const prt_conv *conv, const prt_compact_weights *weights);
void prt_avx2_add_s8(const prt_binary_s8_attrs *add, const prt_row *row);
// The other kinds. False if it leaves the row to the plain loop.
bool prt_avx2_binary_s8(const prt_binary_s8_attrs *attrs, const prt_row *row);
// Returns how many it has done, and leaves the rest.
int32_t prt_avx2_lookup(uint8_t *output, const uint8_t *input, const uint8_t *table, int32_t count);
// The first of equals, in a row of at least 16.
int32_t prt_avx2_index_of_largest(const int8_t *row, int32_t length);
// At least 4 rows, contiguous in `to`, and 8 columns, contiguous in `from`. Steps are in bytes.
void prt_avx2_transpose_words(uint8_t *to, ptrdiff_t to_row, const uint8_t *from,
                              ptrdiff_t from_column, int32_t rows, int32_t columns);
void prt_avx2_pool_f32(const prt_pool2d *pool);
void prt_avx2_pool_s8(const prt_pool2d *pool);
// For eight channels or more.
void prt_avx2_blend_s8(const void *input, void *output, const prt_blend *b);
void prt_avx2_blend_s8_in_floats(const void *input, void *output, const prt_blend *b);
void prt_avx2_matmul_f32(const prt_matmul_f32 *product);

#else
#define PRT_HAS_AVX2 0
#endif

#endif
