// The loops of float32 pooling.
#include "avx2/avx2.h"
#include "mve/mve.h"
#include "portable/portable.h"
#include "tables.h"

// clang-format off
const prt_pool_loop prt_pool_f32_loops[] = {
#if PRT_HAS_MVE_FLOATS
    {{"mve", NULL}, prt_mve_pool_f32},
#endif
#if PRT_HAS_AVX2
    {{"avx2", prt_cpu_has_avx2}, prt_avx2_pool_f32},
#endif
    {{"portable", NULL}, prt_pool_f32_portable},
    {{NULL, NULL}, NULL},
};
// clang-format on
