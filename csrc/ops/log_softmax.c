// The logarithm of a softmax along the last axis.
#include "../loops/elementary.h"
#include "../loops/fixed_point.h"
#include "../loops/wide.h"
#include "rows.h"

// (input, output)
packrt_status packrt_prepare_log_softmax_f32(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_FLOAT32, PRT_FLOAT32);
  return prt_check_rows(call, types);
}

static packrt_status run_log_softmax_f32(packrt_call *call) {
  const float *input = prt_data(call, 0);
  float *output = prt_data(call, 1);
  int32_t length = prt_row_length(call);
  for (int32_t left = prt_elements(call, 0); left;
       left -= length, input += length, output += length) {
    const float largest = prt_largest_of(input, length);
    for (int32_t i = 0; i < length; i++) output[i] = prt_exp_of_negative(input[i] - largest);
    // The sum is 1 + rest. A rest too small to change that 1 still counts in the logarithm.
    float rest = 0;
    int32_t ones = 0;
    for (int32_t i = 0; i < length; i++) ones += output[i] == 1;
    for (int32_t i = 0; i < length; i++) rest += output[i] == 1 ? 0 : output[i];
    rest += (float)(ones - 1);
    float sum = 1 + rest;
    float logarithm = prt_log(sum) + (rest - (sum - 1)) / sum;
    for (int32_t i = 0; i < length; i++) output[i] = input[i] - largest - logarithm;
  }
  return PACKRT_OK;
}
PRT_DEFINE_WIDE_KERNEL(log_softmax_f32)

// (input, the table of exponentials that softmax_s8 takes, attributes, output)
enum { INPUT, TABLE, ATTRS, OUTPUT };

// The fractional bits of a row's sum, of a logarithm, and of the output.
enum { SUM_BITS = 19, LOG_BITS = 26, OUTPUT_BITS = 4 };

packrt_status packrt_prepare_log_softmax_s8(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_INT8, PRT_INT32 | PRT_CONSTANT, PRT_ATTRS, PRT_INT8);
  PACKRT_TRY(prt_check_rows(call, types));
  const prt_log_softmax_attrs *attrs = prt_data(call, ATTRS);
  PRT_REQUIRE(call,
              PRT_HOLDS(call, ATTRS, prt_log_softmax_attrs) && prt_valid_scales(&attrs->scale, 1),
              "valid attributes");
  const int32_t *table = prt_data(call, TABLE);
  bool valid = prt_elements(call, TABLE) && table[0] == INT32_MAX;
  for (int32_t i = 1; i < prt_elements(call, TABLE); i++) valid = valid && table[i] >= 0;
  PRT_REQUIRE(call, valid, "a table of exponentials");
  return PACKRT_OK;
}

// How often a positive number can be doubled.
static int32_t headroom(int32_t value) {
  int32_t bits = 0;
  for (; value < 1 << 30; value *= 2) bits++;
  return bits;
}

// log(r / 2^(-1/4)) for r from 2^(-1/2) to 1, by the ratio of polynomials that TFLite Micro uses.
// r has 31 fractional bits, and the result one fewer than LOG_BITS.
static int32_t log_near_centre(int32_t r) {
  // With c = 2^(1/4), these are 1/c, 11c/240, c/20, 2/c - c and c/4.
  enum {
    CENTRE = 1805811301,
    ABOVE_CUBE = 117049297,
    BELOW_SQUARE = 127690142,
    BELOW_CONSTANT = 1057819769,
    BELOW_LINEAR = 638450708
  };
  int32_t midpoint = (int32_t)(((uint32_t)r + CENTRE + 1) / 2);
  int32_t gap = 2 * (r - CENTRE);
  int32_t square = prt_high_product(gap, gap);
  int32_t above =
      prt_high_product(gap, r) + prt_high_product(prt_high_product(gap, square), ABOVE_CUBE);
  int32_t below_less_one =
      prt_high_product(midpoint, BELOW_CONSTANT + gap + prt_high_product(square, BELOW_SQUARE)) +
      prt_high_product(gap, BELOW_LINEAR);
  return prt_high_product(prt_rounding_shift(above, 32 - LOG_BITS),
                          prt_reciprocal_of_one_plus(below_less_one));
}

// For a sum of at least 1. Half powers of two are taken out of it, in whichever of two ways leaves
// a number in the range of log_near_centre.
static int32_t log_of_sum(int32_t sum) {
  enum { ROOT_OF_HALF = 1518500250, LOG_OF_TWO = 1488522236, QUARTER = 1 << (LOG_BITS - 3) };
  int32_t odd_shift = headroom(sum);
  int32_t odd = prt_saturating_shift(prt_high_product(sum << odd_shift, ROOT_OF_HALF), 1);
  int32_t even_shift = headroom(prt_high_product(sum, ROOT_OF_HALF));
  int32_t even = prt_saturating_shift(sum, even_shift);
  int32_t quarters = 4 * (31 - SUM_BITS) - prt_min(4 * odd_shift + 3, 4 * even_shift + 1);
  return 2 *
         (prt_high_product(quarters * QUARTER, LOG_OF_TWO) + log_near_centre(prt_min(odd, even)));
}

packrt_status packrt_op_log_softmax_s8(packrt_call *call) {
  const prt_log_softmax_attrs attrs = *(const prt_log_softmax_attrs *)prt_data(call, ATTRS);
  const int8_t *input = prt_data(call, INPUT);
  const int32_t *table = prt_data(call, TABLE);
  int8_t *output = prt_data(call, OUTPUT);
  const prt_range_s8 range = {INT8_MAX, INT8_MIN, INT8_MAX};
  int32_t entries = prt_elements(call, TABLE);
  int32_t length = prt_row_length(call);
  for (int32_t left = prt_elements(call, INPUT); left;
       left -= length, input += length, output += length) {
    const int32_t largest = prt_largest_of_s8(input, length);
    uint64_t sum = prt_sum_of_powers(input, length, largest, table, entries, 31 - SUM_BITS);
    // A sum of 4096 or more is halved until it fits, and each halving adds log 2.
    int32_t logarithm = 0;
    for (; sum > INT32_MAX; sum /= 2) logarithm += 46516320;
    logarithm += log_of_sum((int32_t)sum);
    for (int32_t i = 0; i < length; i++) {
      int64_t result = (int64_t)prt_rescale(input[i] - largest, attrs.scale) - logarithm;
      bool fits = largest - input[i] <= attrs.radius && result == (int32_t)result;
      int32_t steps =
          prt_rounding_shift(fits ? (int32_t)result : INT32_MIN, LOG_BITS - OUTPUT_BITS);
      output[i] = (int8_t)prt_finish_s8(steps, range);
    }
  }
  return PACKRT_OK;
}
