// int8 loops for the Arm DSP extension, which multiplies pairs of int16 in general registers.
#ifndef PRT_DSP_H
#define PRT_DSP_H

#include "../loops.h"

// These loops load words from any address.
#if defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_SIMD32) &&                           \
    defined(__ARM_FEATURE_UNALIGNED) && defined(__thumb2__) && !defined(__ARM_BIG_ENDIAN) && \
    !defined(PACKRT_PORTABLE_LOOPS) && __has_include("../dsp/pairs.h")
#define PRT_HAS_DSP 1
#else
#define PRT_HAS_DSP 0
#endif

bool prt_dsp_takes_conv(const prt_conv *conv, bool has_scratch);
void prt_dsp_conv_s8(const prt_conv *conv, void *scratch);
bool prt_dsp_takes_asymmetric_conv(const prt_conv *conv, bool has_scratch);
void prt_dsp_conv_s8_asymmetric(const prt_conv *conv, void *scratch);
void prt_dsp_depthwise_3x3(const prt_conv *conv, void *scratch);
void prt_dsp_depthwise_s8_asymmetric(const prt_conv *conv, void *scratch);
void prt_dsp_depthwise_s8(const prt_conv *conv, void *scratch);

// Of `groups` groups of four inputs, with each of four rows of weights that are `apart` apart.
void prt_dsp_sum_products_s16(const int16_t *x, const int8_t *weights, ptrdiff_t apart,
                              int32_t groups, int32_t sums[4]);

#endif
