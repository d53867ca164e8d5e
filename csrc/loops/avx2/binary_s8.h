// What decides how two rows of int8 are combined, at any width of vector. AVX-512 shares this.
#ifndef PRT_AVX2_BINARY_S8_H
#define PRT_AVX2_BINARY_S8_H

#include "rescale_mode.h"

// Each input of a sum is first shifted left this far.
enum { ADD_BITS = 20 };

// In a sum, the input with the larger scale is exactly halved, which takes only a shift.
typedef enum formula { SUM, SUM_HALVING_A, SUM_HALVING_B, PRODUCT, PRELU, LARGER, SMALLER } formula;

static inline bool is_half(prt_scale scale) { return scale.multiplier == 1 << 30 && !scale.shift; }

// Each input is contiguous, or one value repeated.
static inline bool has_usual_steps(const prt_row *row) {
  return (uint32_t)(row->a_step | row->b_step) <= 1;
}

static inline bool has_small_sums(const prt_binary_s8_attrs *add) {
  return prt_is_small(2 * 255 << ADD_BITS, add->scale);
}

static inline bool has_small_products(const prt_binary_s8_attrs *attrs) {
  return prt_is_small(255 * 255, attrs->scale) && prt_is_small(255, attrs->a_scale);
}

#endif
