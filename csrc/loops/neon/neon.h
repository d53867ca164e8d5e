// Loops for AArch64. Only dot_s8.c is compiled for more than the base instruction set, so one build
// runs everywhere.
#ifndef PRT_NEON_H
#define PRT_NEON_H

#include "../tiled.h"

#if defined(__aarch64__) && defined(__AARCH64EL__) && defined(__ARM_NEON) && \
    !defined(PACKRT_PORTABLE_LOOPS) && __has_include("../neon/vectors.h")
#define PRT_HAS_NEON 1

enum { PRT_NEON_DENSE_ROWS = 8 };

bool prt_cpu_has_dot_product(void);

extern const prt_tiling prt_neon_dot_conv_s8;
extern const prt_tiling prt_neon_conv_s8;
extern const prt_tiling prt_neon_depthwise_s8;
extern const prt_tiling prt_neon_conv_f32;
extern const prt_tiling prt_neon_depthwise_f32;
bool prt_neon_takes_dense(const prt_conv *conv, bool has_scratch);
void prt_neon_dot_dense_s8(const prt_conv *conv, void *scratch);
void prt_neon_dense_s8(const prt_conv *conv, void *scratch);
void prt_neon_dense_f32(const prt_conv *conv, void *scratch);
bool prt_neon_takes_stored_conv(const prt_conv *conv, bool has_scratch);
void prt_neon_dot_stored_conv_s8(const prt_conv *conv, void *scratch);
void prt_neon_stored_conv_s8(const prt_conv *conv, void *scratch);
void prt_neon_stored_conv_f32(const prt_conv *conv, void *scratch);
bool prt_neon_takes_stored_depthwise(const prt_conv *conv, bool has_scratch);
void prt_neon_stored_depthwise(const prt_conv *conv, void *scratch);  // int8 or float32
void prt_neon_add_s8(const prt_binary_s8_attrs *add, const prt_row *row);
// The other kinds. False if it leaves the row to the plain loop.
bool prt_neon_binary_s8(const prt_binary_s8_attrs *attrs, const prt_row *row);
// Returns how many it has done, and leaves the rest.
int32_t prt_neon_lookup(uint8_t *output, const uint8_t *input, const uint8_t *table, int32_t count);

#else
#define PRT_HAS_NEON 0
#endif

#endif
