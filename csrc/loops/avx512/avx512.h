// Loops for x86-64 with AVX-512 and its dot products (VNNI). They cover the work where that pays,
// and leave the rest to AVX2.
#ifndef PRT_AVX512_H
#define PRT_AVX512_H

#include "../avx2/avx2.h"

#if PRT_HAS_AVX2 && __has_include("../avx512/rescale.h")
#define PRT_HAS_AVX512 1

#define PRT_AVX512_FEATURES "avx2,fma,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni"
#define PRT_AVX512 __attribute__((target(PRT_AVX512_FEATURES)))
#define PRT_AVX512_INLINE static inline __attribute__((target(PRT_AVX512_FEATURES), always_inline))

static inline bool prt_cpu_has_avx512(void) {
  return prt_cpu_has_avx2() && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512vnni");
}

static inline bool prt_cpu_permutes_bytes(void) {
  return prt_cpu_has_avx512() && __builtin_cpu_supports("avx512vbmi");
}

extern const prt_tiling prt_avx512_conv_s8;
extern const prt_tiling prt_avx512_conv_s8_asymmetric;
extern const prt_tiling prt_avx512_depthwise_s8;
extern const prt_tiling prt_avx512_conv_f32;
bool prt_avx512_fills_lanes(const prt_conv *conv, bool has_scratch);
bool prt_avx512_takes_dense(const prt_conv *conv, bool has_scratch);
void prt_avx512_dense_s8(const prt_conv *conv, void *scratch);
void prt_avx512_add_s8(const prt_binary_s8_attrs *add, const prt_row *row);
// The other kinds. False if it leaves the row to another loop.
bool prt_avx512_binary_s8(const prt_binary_s8_attrs *attrs, const prt_row *row);
// Only if prt_cpu_permutes_bytes.
void prt_avx512_lookup(uint8_t *output, const uint8_t *input, const uint8_t *table, int32_t count);

#else
#define PRT_HAS_AVX512 0
#endif

#endif
