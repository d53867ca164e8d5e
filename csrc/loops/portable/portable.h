// Portable loops.
#ifndef PRT_PORTABLE_H
#define PRT_PORTABLE_H

#include "../loops.h"

// Without vectors, loops are unrolled by hand, and sums are settled after each step, or the
// compiler would keep more products than it has registers for. With vectors, both would get in its
// way.
#if defined(__SSE2__) || defined(__ARM_NEON) || defined(__VX__) || defined(__riscv_vector)
#define PRT_UNROLLS 0
#define PRT_SETTLE_ONE(a) (void)0
#define PRT_SETTLE(a, b) (void)0
#else
#define PRT_UNROLLS 1
#define PRT_SETTLE_ONE(a) __asm__ volatile("" : "+r"(a))
#define PRT_SETTLE(a, b) __asm__ volatile("" : "+r"(a), "+r"(b))
#endif

// Whether there are about 32 general registers, so that a loop can keep more sums at once.
#if PRT_UNROLLS && defined(__riscv) && !defined(__riscv_32e)
#define PRT_HAS_MANY_REGISTERS 1
#else
#define PRT_HAS_MANY_REGISTERS 0
#endif

// The bias plus `factor` times each weight, wrapping: this folds a zero point in, or out again.
static inline int32_t prt_add_weights(int32_t bias, int32_t factor, const int8_t *weights,
                                      ptrdiff_t count, ptrdiff_t step) {
  uint32_t sum = 0;
  for (ptrdiff_t i = 0; i < count; i++) {
    const int32_t weight = (int32_t)weights[i * step];
    sum += (uint32_t)weight;
  }
  return (int32_t)((uint32_t)bias + sum * (uint32_t)factor);
}

bool prt_takes_columns(const prt_conv *conv, bool has_scratch);
void prt_conv_s8_portable(const prt_conv *conv, void *scratch);
bool prt_takes_asymmetric_columns(const prt_conv *conv, bool has_scratch);
void prt_conv_s8_asymmetric_portable(const prt_conv *conv, void *scratch);
void prt_depthwise_s8_asymmetric_portable(const prt_conv *conv, void *scratch);
void prt_direct_s8_portable(const prt_conv *conv, void *scratch);
bool prt_takes_dense(const prt_conv *conv, bool has_scratch);
void prt_dense_s8_portable(const prt_conv *conv, void *scratch);
void prt_tiny_dense_s8_portable(const prt_conv *conv, void *scratch);
bool prt_takes_depthwise_3x3(const prt_conv *conv, bool has_scratch);
void prt_depthwise_3x3_portable(const prt_conv *conv, void *scratch);
bool prt_takes_phases(const prt_conv *conv, bool has_scratch);
void prt_transposed_s8_by_phases(const prt_conv *conv, void *scratch);
bool prt_takes_depthwise(const prt_conv *conv, bool has_scratch);
void prt_depthwise_s8_portable(const prt_conv *conv, void *scratch);
bool prt_takes_conv_s16(const prt_conv *conv, bool has_scratch);
void prt_conv_s16_portable(const prt_conv *conv, void *scratch);  // depthwise too
void prt_conv_f32_portable(const prt_conv *conv, void *scratch);  // depthwise too
void prt_add_s8_portable(const prt_binary_s8_attrs *add, const prt_row *row);
void prt_pool_s8_portable(const prt_pool2d *pool);
void prt_pool_f32_portable(const prt_pool2d *pool);

#endif
