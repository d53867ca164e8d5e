// The rows of prt_conv_s8_loops: see rows.h.
// clang-format off
#if PRT_HAS_MVE && PRT_ROWS & PRT_ROW_MVE_DENSE
    {{"mve dense", NULL}, NULL, prt_mve_takes_dense, prt_mve_dense_s8},
#endif
#if PRT_HAS_MVE && PRT_ROWS & PRT_ROW_MVE_FEW
    {{"mve few channels", NULL}, NULL, prt_mve_takes_few_channels, prt_mve_few_channels_s8},
#endif
#if PRT_HAS_MVE && PRT_ROWS & PRT_ROW_MVE
    {{"mve", NULL}, NULL, prt_mve_takes_conv, prt_mve_conv_s8},
#endif
#if PRT_HAS_AVX512
    {{"avx512 dense", prt_cpu_has_avx512}, NULL, prt_avx512_takes_dense, prt_avx512_dense_s8},
    {{"avx512", prt_cpu_has_avx512}, &prt_avx512_conv_s8, NULL, NULL},
#endif
#if PRT_HAS_AVX2
    {{"avx2 dense", prt_cpu_has_avx2}, NULL, prt_avx2_takes_dense, prt_avx2_dense_s8},
    {{"avx2", prt_cpu_has_avx2}, &prt_avx2_conv_s8, NULL, NULL},
#endif
#if PRT_HAS_NEON
    {{"neon dot dense", prt_cpu_has_dot_product}, NULL, prt_neon_takes_dense, prt_neon_dot_dense_s8},
    {{"neon dense", NULL}, NULL, prt_neon_takes_dense, prt_neon_dense_s8},
    {{"neon dot", prt_cpu_has_dot_product}, &prt_neon_dot_conv_s8, NULL, NULL},
    {{"neon", NULL}, &prt_neon_conv_s8, NULL, NULL},
    {{"neon dot stored", prt_cpu_has_dot_product}, NULL, prt_neon_takes_stored_conv, prt_neon_dot_stored_conv_s8},
    {{"neon stored", NULL}, NULL, prt_neon_takes_stored_conv, prt_neon_stored_conv_s8},
#endif
#if PRT_ROWS & PRT_ROW_DENSE
    {{"portable dense", NULL}, NULL, prt_takes_dense, prt_dense_s8_portable},
#endif
#if PRT_ROWS & PRT_ROW_TINY_DENSE
    {{"portable tiny dense", NULL}, NULL, prt_takes_dense, prt_tiny_dense_s8_portable},
#endif
#if PRT_HAS_DSP && PRT_ROWS & PRT_ROW_DSP
    {{"dsp", NULL}, NULL, prt_dsp_takes_conv, prt_dsp_conv_s8},
#endif
#if !PRT_HAS_DSP && PRT_ROWS & PRT_ROW_PORTABLE
    {{"portable", NULL}, NULL, prt_takes_columns, prt_conv_s8_portable},
#endif
#if PRT_ROWS & PRT_ROW_ANY
    {{"portable direct", NULL}, NULL, NULL, prt_direct_s8_portable},
#endif
    {{NULL, NULL}, NULL, NULL, NULL},
    // clang-format on
