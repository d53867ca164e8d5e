// Loops for Helium, the vector extension of the Cortex-M55.
#ifndef PRT_MVE_H
#define PRT_MVE_H

#include "../compact.h"

#if defined(__ARM_FEATURE_MVE) && !defined(__ARM_BIG_ENDIAN) && !defined(PACKRT_PORTABLE_LOOPS) && \
    __has_include("../mve/assembly.h")
#define PRT_HAS_MVE 1

// The int8 convolutions also take weights that have a zero point.
bool prt_mve_takes_dense(const prt_conv *conv, bool has_scratch);
void prt_mve_dense_s8(const prt_conv *conv, void *scratch);
bool prt_mve_takes_few_channels(const prt_conv *conv, bool has_scratch);
void prt_mve_few_channels_s8(const prt_conv *conv, void *scratch);
bool prt_mve_takes_conv(const prt_conv *conv, bool has_scratch);
void prt_mve_conv_s8(const prt_conv *conv, void *scratch);
bool prt_mve_takes_depthwise(const prt_conv *conv, bool has_scratch);
void prt_mve_depthwise_s8(const prt_conv *conv, void *scratch);
void prt_mve_pool_s8(const prt_pool2d *pool);
void prt_mve_add_s8(const prt_binary_s8_attrs *add, const prt_row *row);
// The other kinds. False if it leaves the row to the plain loop.
bool prt_mve_binary_s8(const prt_binary_s8_attrs *attrs, const prt_row *row);
void prt_mve_lookup(uint8_t *output, const uint8_t *input, const uint8_t *table, int32_t count);
// For a sum or a mean.
void prt_mve_sum_s8(const prt_reduce_attrs *attrs, const int8_t *input, int8_t *output);
// With a bias, it starts the gate from the input's sums. With none, it adds the recurrent ones.
void prt_mve_add_to_gate(const int32_t *sums, const int32_t *bias, prt_scale scale, int32_t units,
                         int16_t *gate);
// The gates are input, output, forget and candidate. `hidden` gets steps from its zero point.
void prt_mve_apply_gates(const prt_lstm_integer_attrs *attrs, const uint16_t *curve, int32_t units,
                         const int16_t *gates, int16_t *cell, int32_t *hidden);
bool prt_mve_takes_conv_s16(const prt_conv *conv, bool has_scratch);
void prt_mve_conv_s16(const prt_conv *conv, void *scratch);  // depthwise too
#else
#define PRT_HAS_MVE 0
#endif

// A part may have Helium for integers only.
#if PRT_HAS_MVE && __ARM_FEATURE_MVE & 2
#define PRT_HAS_MVE_FLOATS 1

void prt_mve_conv_f32(const prt_conv *conv, void *scratch);
// False if it leaves the work to prt_conv_f32_compact.
bool prt_mve_conv_f32_compact(const prt_conv *conv, const prt_compact_weights *weights);
void prt_mve_depthwise_f32(const prt_conv *conv, void *scratch);
void prt_mve_pool_f32(const prt_pool2d *pool);
// False if it leaves the row to the plain loop.
bool prt_mve_binary_f32(const prt_binary_f32_attrs *attrs, const prt_row *row);
#else
#define PRT_HAS_MVE_FLOATS 0
#endif

#endif
