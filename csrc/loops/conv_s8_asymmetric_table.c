// The loops of int8 convolutions and dense layers whose weights have a zero point. They are apart
// from the others so that firmware for symmetric weights does not link them.
#include "avx2/avx2.h"
#include "dsp/dsp.h"
#include "mve/mve.h"
#include "neon/neon.h"
#include "portable/portable.h"
#include "tables.h"

static void conv_s8_reference(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_conv_s8_reference(conv);
}

// clang-format off
const prt_conv_loop prt_conv_s8_asymmetric_loops[] = {
#if PRT_HAS_MVE
    {{"mve", NULL}, NULL, prt_mve_takes_asymmetric_conv, prt_mve_conv_s8_asymmetric},
#endif
#if PRT_HAS_AVX2
    {{"avx2", prt_cpu_has_avx2}, &prt_avx2_conv_s8, NULL, NULL},
#endif
#if PRT_HAS_NEON
    {{"neon", NULL}, &prt_neon_conv_s8, NULL, NULL},
#endif
#if PRT_HAS_DSP
    {{"dsp dense", NULL}, NULL, prt_dsp_takes_asymmetric_dense, prt_dsp_dense_s8_asymmetric},
    {{"dsp", NULL}, NULL, prt_dsp_takes_asymmetric_conv, prt_dsp_conv_s8_asymmetric},
#else
    {{"portable", NULL}, NULL, prt_takes_asymmetric_columns, prt_conv_s8_asymmetric_portable},
#endif
    {{"portable direct", NULL}, NULL, NULL, prt_direct_s8_portable},
    {{"reference", NULL}, NULL, NULL, conv_s8_reference},
    {{NULL, NULL}, NULL, NULL, NULL},
};

const prt_conv_loop prt_depthwise_s8_asymmetric_loops[] = {
#if PRT_HAS_MVE
    {{"mve", NULL}, NULL, prt_mve_takes_asymmetric_depthwise, prt_mve_depthwise_s8},
#endif
#if PRT_HAS_AVX2
    {{"avx2", prt_cpu_has_avx2}, &prt_avx2_depthwise_s8, NULL, NULL},
#endif
#if PRT_HAS_NEON
    {{"neon", NULL}, &prt_neon_depthwise_s8, NULL, NULL},
#endif
#if PRT_HAS_DSP
    {{"dsp", NULL}, NULL, prt_takes_depthwise, prt_dsp_depthwise_s8_asymmetric},
#else
    {{"portable", NULL}, NULL, prt_takes_depthwise, prt_depthwise_s8_asymmetric_portable},
#endif
    {{"reference", NULL}, NULL, NULL, conv_s8_reference},
    {{NULL, NULL}, NULL, NULL, NULL},
};
// clang-format on
