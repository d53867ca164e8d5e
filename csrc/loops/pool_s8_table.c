// The loops of int8 pooling.
#include "mve/mve.h"
#include "portable/portable.h"
#include "tables.h"

// clang-format off
const prt_pool_loop prt_pool_s8_loops[] = {
#if PRT_HAS_MVE
    {{"mve", NULL}, prt_mve_pool_s8},
#endif
    {{"portable", NULL}, prt_pool_s8_portable},
    {{"reference", NULL}, prt_pool_s8_reference},
    {{NULL, NULL}, NULL},
};
// clang-format on
