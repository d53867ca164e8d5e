// The loops of float32 convolutions and dense layers.
#include "avx512/avx512.h"
#include "mve/mve.h"
#include "neon/neon.h"
#include "portable/portable.h"
#include "tables.h"

// clang-format off
const prt_conv_loop prt_conv_f32_loops[] = {
#if PRT_HAS_MVE_FLOATS
    {{"mve", NULL}, NULL, NULL, prt_mve_conv_f32},
#endif
#if PRT_HAS_AVX2
    {{"avx2 dense", prt_cpu_has_avx2}, NULL, prt_avx2_takes_dense, prt_avx2_dense_f32},
    {{"avx2 few outputs", prt_cpu_has_avx2}, &prt_avx2_few_outputs_f32, prt_avx2_has_few_outputs, NULL},
#endif
#if PRT_HAS_AVX512
    {{"avx512", prt_cpu_has_avx512}, &prt_avx512_conv_f32, prt_avx512_fills_lanes, NULL},
#endif
#if PRT_HAS_AVX2
    {{"avx2", prt_cpu_has_avx2}, &prt_avx2_conv_f32, NULL, NULL},
#endif
#if PRT_HAS_NEON
    {{"neon dense", NULL}, NULL, prt_neon_takes_dense, prt_neon_dense_f32},
    {{"neon", NULL}, &prt_neon_conv_f32, NULL, NULL},
    {{"neon stored", NULL}, NULL, prt_neon_takes_stored_conv, prt_neon_stored_conv_f32},
#endif
    {{"portable", NULL}, NULL, NULL, prt_conv_f32_portable},
    {{NULL, NULL}, NULL, NULL, NULL},
};

const prt_conv_loop prt_depthwise_f32_loops[] = {
#if PRT_HAS_MVE_FLOATS
    {{"mve", NULL}, NULL, NULL, prt_mve_depthwise_f32},
#endif
#if PRT_HAS_AVX2
    {{"avx2 direct", prt_cpu_has_avx2}, NULL, prt_avx2_takes_depthwise_f32, prt_avx2_direct_depthwise_f32},
    {{"avx2", prt_cpu_has_avx2}, &prt_avx2_depthwise_f32, NULL, NULL},
#endif
#if PRT_HAS_NEON
    {{"neon", NULL}, &prt_neon_depthwise_f32, NULL, NULL},
    {{"neon stored", NULL}, NULL, prt_neon_takes_stored_depthwise, prt_neon_stored_depthwise},
#endif
    {{"portable", NULL}, NULL, NULL, prt_conv_f32_portable},
    {{NULL, NULL}, NULL, NULL, NULL},
};
// clang-format on
