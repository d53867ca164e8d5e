// The loops of int8 pooling.
#include "avx2/avx2.h"
#include "mve/mve.h"
#include "portable/portable.h"
#include "tables.h"

// clang-format off
const prt_pool_loop prt_pool_s8_loops[] = {
#if PRT_HAS_MVE
    {{"mve", NULL}, prt_mve_pool_s8},
#endif
#if PRT_HAS_AVX2
    {{"avx2", prt_cpu_has_avx2}, prt_avx2_pool_s8},
#endif
    {{"portable", NULL}, prt_pool_s8_portable},
    {{NULL, NULL}, NULL},
};
// clang-format on
