// The loops of convolutions and dense layers with int16 inputs and int8 weights.
#include "mve/mve.h"
#include "portable/portable.h"
#include "tables.h"

static void conv_s16_reference(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_conv_s16_reference(conv);
}

const prt_conv_loop prt_conv_s16_loops[] = {
#if PRT_HAS_MVE
    {{"mve", NULL}, NULL, prt_mve_takes_conv_s16, prt_mve_conv_s16},
#endif
    {{"portable", NULL}, NULL, prt_takes_conv_s16, prt_conv_s16_portable},
    {{"reference", NULL}, NULL, NULL, conv_s16_reference},
    {{NULL, NULL}, NULL, NULL, NULL},
};
