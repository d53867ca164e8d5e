// For kernels that map each row of their first input, which is its last axis, to one of the output.
#ifndef PRT_OPS_ROWS_H
#define PRT_OPS_ROWS_H

#include "../loops/arithmetic.h"
#include "args.h"

static inline packrt_status prt_check_rows(const packrt_call *call, const prt_types *types) {
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(
      call,
      prt_arg(call, 0)->rank > 0 && prt_elements(call, 0) == prt_elements(call, call->count - 1),
      "an axis, and an output of the input's size");
  return PACKRT_OK;
}

static inline int32_t prt_row_length(const packrt_call *call) {
  return prt_dim(call, 0, prt_arg(call, 0)->rank - 1);
}

// Of a row that is not empty. A NaN is passed over, unless it comes first.
static inline float prt_largest_of(const float *row, ptrdiff_t length) {
  float largest = row[0];
  ptrdiff_t k = 1;
#ifdef PACKRT_HOSTED
  // Several maxima at once. GCC vectorises them only if it has not unrolled their loop first.
  enum { LANES = 8, SHORTEST = 2 * LANES };
  if (length >= SHORTEST) {
    float lanes[LANES];
    for (int i = 0; i < LANES; i++) lanes[i] = largest;
    for (k = 0; k <= length - LANES; k += LANES) {
#pragma GCC unroll 1
      for (int i = 0; i < LANES; i++) lanes[i] = row[k + i] > lanes[i] ? row[k + i] : lanes[i];
    }
    for (int i = 0; i < LANES; i++) largest = lanes[i] > largest ? lanes[i] : largest;
  }
#endif
  for (; k < length; k++) largest = row[k] > largest ? row[k] : largest;
  return largest;
}

static inline int32_t prt_largest_of_s8(const int8_t *row, int32_t length) {
  int32_t largest = INT8_MIN;
  for (int32_t i = 0; i < length; i++) largest = prt_max(largest, row[i]);
  return largest;
}

// `table` has an exponential for each distance below `largest`. Those beyond it count as zero.
static inline __attribute__((always_inline)) uint64_t
prt_sum_of_powers(const int8_t *row, int32_t length, int32_t largest, const int32_t *table,
                  int32_t entries, int32_t shift) {
  uint64_t sum = 0;
  for (int32_t i = 0; i < length; i++) {
    if (largest - row[i] < entries)
      sum += (uint32_t)prt_rounding_shift(table[largest - row[i]], shift);
  }
  return sum;
}

#endif
