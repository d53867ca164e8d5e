// int8 convolutions and dense layers with the dot-product instructions.
#include "neon.h"

#if PRT_HAS_NEON

#ifdef __ARM_FEATURE_DOTPROD
#define PRT_NEON
#elif defined(__clang__)
#define PRT_NEON __attribute__((target("dotprod")))
#else
#define PRT_NEON __attribute__((target("arch=armv8.2-a+dotprod")))
#endif

#include "block_s8.h"

enum { STEP_BYTES = 4 };

// Assembly, because Clang before 16 hides the intrinsics from a target attribute.
#define DOT(lane) \
  __asm__("sdot %0.4s, %1.16b, %2.4b[" #lane "]" : "+w"(sums[v]) : "w"(weights[v]), "w"(inputs))

PRT_NEON_INLINE void multiply_step(sum_vector *sums, const uint8x16_t *weights, uint8x16_t inputs,
                                   int step, int vectors) {
  PRT_UNROLL
  for (int v = 0; v < vectors; v++) {
    if (step == 0) DOT(0);
    if (step == 1) DOT(1);
    if (step == 2) DOT(2);
    if (step == 3) DOT(3);
  }
}

// An input less the zero point does not fit a byte, so the two are multiplied apart.
PRT_NEON_INLINE void multiply_row(int32x4_t *sum, int32x4_t *excess, int8x16_t weights,
                                  int8x16_t inputs, int8x16_t zero_point) {
  int32x4_t products = *sum;
  int32x4_t offsets = *excess;
  __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(products) : "w"(weights), "w"(inputs));
  __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(offsets) : "w"(weights), "w"(zero_point));
  *sum = products;
  *excess = offsets;
}

PRT_NEON_INLINE int32x4_t add_products(int32x4_t sum, int8x16_t weights, int8x16_t inputs) {
  __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(weights), "w"(inputs));
  return sum;
}

#include "conv_loop.h"
#include "dense_s8_loop.h"
#include "stored_s8_loop.h"

PRT_NEON void prt_neon_dot_stored_conv_s8(const prt_conv *conv, void *scratch) {
  stored_conv(conv, scratch);
}

PRT_NEON void prt_neon_dot_dense_s8(const prt_conv *layer, void *scratch) {
  (void)scratch;
  dense(layer);
}

const prt_tiling prt_neon_dot_conv_s8 = {.input_bytes = 1,
                                         .weight_bytes = 1,
                                         .group = 4,
                                         .lanes = LANES,
                                         .narrow_lanes = NARROW_LANES,
                                         .rows = ROWS,
                                         .header_bytes = sizeof(header),
                                         .write_header = write_header,
                                         .run = run_conv};

#endif
