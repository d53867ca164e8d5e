// The loops of float32 pooling.
#include "portable/portable.h"
#include "tables.h"

// clang-format off
const prt_pool_loop prt_pool_f32_loops[] = {
    {{"portable", NULL}, prt_pool_f32_portable},
    {{"reference", NULL}, prt_pool_f32_reference},
    {{NULL, NULL}, NULL},
};
// clang-format on
