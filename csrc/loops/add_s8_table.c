// The loops of int8 addition and subtraction.
#include "avx512/avx512.h"
#include "mve/mve.h"
#include "neon/neon.h"
#include "portable/portable.h"
#include "tables.h"

// clang-format off
const prt_add_loop prt_add_s8_loops[] = {
#if PRT_HAS_MVE
    {{"mve", NULL}, prt_mve_add_s8},
#endif
#if PRT_HAS_AVX512
    {{"avx512", prt_cpu_has_avx512}, prt_avx512_add_s8},
#endif
#if PRT_HAS_AVX2
    {{"avx2", prt_cpu_has_avx2}, prt_avx2_add_s8},
#endif
#if PRT_HAS_NEON
    {{"neon", NULL}, prt_neon_add_s8},
#endif
    {{"portable", NULL}, prt_add_s8_portable},
    {{NULL, NULL}, NULL},
};
// clang-format on
