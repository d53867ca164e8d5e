// The loops of convolutions and dense layers with int16 inputs and int8 weights.
#include "portable/portable.h"
#include "tables.h"

static void conv_s16_reference(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_conv_s16_reference(conv);
}

const prt_conv_loop prt_conv_s16_loops[] = {
    {{"portable", NULL}, NULL, prt_takes_conv_s16, prt_conv_s16_portable},
    {{"reference", NULL}, NULL, NULL, conv_s16_reference},
    {{NULL, NULL}, NULL, NULL, NULL},
};
