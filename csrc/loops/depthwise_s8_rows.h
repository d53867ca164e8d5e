// The rows of prt_depthwise_s8_loops: see rows.h.
// clang-format off
#if PRT_HAS_MVE && PRT_ROWS & PRT_ROW_MVE
    {{"mve", NULL}, NULL, prt_mve_takes_depthwise, prt_mve_depthwise_s8},
#endif
#if PRT_HAS_AVX512
    {{"avx512", prt_cpu_has_avx512}, &prt_avx512_depthwise_s8, prt_avx512_fills_lanes, NULL},
#endif
#if PRT_HAS_AVX2
    {{"avx2", prt_cpu_has_avx2}, &prt_avx2_depthwise_s8, NULL, NULL},
#endif
#if PRT_HAS_NEON
    {{"neon", NULL}, &prt_neon_depthwise_s8, NULL, NULL},
    {{"neon stored", NULL}, NULL, prt_neon_takes_stored_depthwise, prt_neon_stored_depthwise},
#endif
#if PRT_HAS_DSP && PRT_ROWS & PRT_ROW_3X3
    {{"dsp 3x3", NULL}, NULL, prt_takes_depthwise_3x3, prt_dsp_depthwise_3x3},
#elif PRT_ROWS & PRT_ROW_3X3
    {{"portable 3x3", NULL}, NULL, prt_takes_depthwise_3x3, prt_depthwise_3x3_portable},
#endif
#if PRT_HAS_DSP && PRT_ROWS & PRT_ROW_DSP
    {{"dsp", NULL}, NULL, prt_takes_depthwise, prt_dsp_depthwise_s8},
#endif
#if !PRT_HAS_DSP && PRT_ROWS & PRT_ROW_PORTABLE
    {{"portable", NULL}, NULL, prt_takes_depthwise, prt_depthwise_s8_portable},
#endif
#if PRT_ROWS & PRT_ROW_ANY
    {{"reference", NULL}, NULL, NULL, prt_conv_s8_reference_loop},
#endif
    {{NULL, NULL}, NULL, NULL, NULL},
    // clang-format on
