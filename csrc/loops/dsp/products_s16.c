// int16 inputs times four rows of int8 weights, two products to an instruction.
#include "dsp.h"

#if PRT_HAS_DSP
#include "pairs.h"

// Adds the products of four weights with the even and the odd pair of four inputs.
PRT_ALWAYS_INLINE int32_t add_four_products(int32_t sum, const int8_t *weights, uint32_t even,
                                            uint32_t odd) {
  uint32_t word = prt_load_four(weights);
  uint32_t pair;
  __asm__(
      "sxtb16 %1, %2\n sxtb16 %2, %2, ror #8\n"
      "smlad %0, %1, %3, %0\n smlad %0, %2, %4, %0"
      : "+&r"(sum), "=&r"(pair), "+&r"(word)
      : "r"(even), "r"(odd));
  return sum;
}

void prt_dsp_sum_products_s16(const int16_t *x, const int8_t *weights, ptrdiff_t apart,
                              int32_t groups, int32_t sums[4]) {
  const int8_t *far = weights + 2 * apart;
  int32_t parts[4] = {0};
  for (const int16_t *end = x + 4 * groups; x != end; x += 4, weights += 4, far += 4) {
    const uint32_t first = prt_load_four((const int8_t *)x);
    uint32_t odd = prt_load_four((const int8_t *)(x + 2));
    uint32_t even;
    __asm__("pkhbt %0, %2, %1, lsl #16\n pkhtb %1, %1, %2, asr #16"
            : "=&r"(even), "+r"(odd)
            : "r"(first));
    parts[0] = add_four_products(parts[0], weights, even, odd);
    parts[1] = add_four_products(parts[1], weights + apart, even, odd);
    parts[2] = add_four_products(parts[2], far, even, odd);
    parts[3] = add_four_products(parts[3], far + apart, even, odd);
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) sums[i] = parts[i];
}
#endif
