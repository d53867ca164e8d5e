// Softmax along the last axis: (input, table or beta, output).
#include "../loops/fixed_point.h"
#include "../loops/maths.h"
#include "../loops/wide.h"
#include "rows.h"

enum { INPUT, CONSTANT, OUTPUT };

// The sum of a row has 12 integer bits.
enum { SUM_BITS = 12 };

static packrt_status prepare(const packrt_call *call, const prt_types *types) {
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(call,
              prt_arg(call, INPUT)->rank > 0 &&
                  prt_elements(call, INPUT) == prt_elements(call, OUTPUT) &&
                  prt_elements(call, CONSTANT) > 0,
              "an output of the input's size, and its constant");
  return PACKRT_OK;
}

packrt_status packrt_prepare_softmax_f32(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_FLOAT32, PRT_FLOAT32 | PRT_CONSTANT, PRT_FLOAT32);
  PACKRT_TRY(prepare(call, types));
  PRT_REQUIRE(call, *(const float *)prt_data(call, CONSTANT) > 0, "a positive beta");
  return PACKRT_OK;
}

#ifdef PACKRT_HOSTED
// The same arithmetic as firmware's, in passes that can be vectorised. A row is added up in order,
// so it is by taking several rows at once that one addition does not wait for another.
enum { ROWS = 8 };

static inline void softmax_rows(float *output, const float *input, ptrdiff_t rows, ptrdiff_t length,
                                float beta) {
  for (ptrdiff_t start = 0; start < rows * length; start += length) {
    const float largest = prt_largest_of(input + start, length);
    for (ptrdiff_t i = start; i < start + length; i++) output[i] = (input[i] - largest) * beta;
  }
  for (ptrdiff_t i = 0; i < rows * length; i++) output[i] = prt_exp_of_negative(output[i]);
  float sums[ROWS] = {0};
  for (ptrdiff_t i = 0; i < length; i++) {
    for (ptrdiff_t row = 0; row < rows; row++) sums[row] += output[row * length + i];
  }
  for (ptrdiff_t row = 0; row < rows; row++) {
    for (ptrdiff_t i = 0; i < length; i++) output[row * length + i] /= sums[row];
  }
}

static packrt_status run_softmax_f32(packrt_call *call) {
  const float *input = prt_data(call, INPUT);
  float *output = prt_data(call, OUTPUT);
  const float beta = *(const float *)prt_data(call, CONSTANT);
  const ptrdiff_t length = prt_row_length(call);
  const ptrdiff_t count = prt_elements(call, INPUT);
  ptrdiff_t done = 0;
  for (; count && (count - done) / ROWS >= length; done += ROWS * length)
    softmax_rows(output + done, input + done, ROWS, length, beta);
  for (; done < count; done += length) softmax_rows(output + done, input + done, 1, length, beta);
  return PACKRT_OK;
}
PRT_DEFINE_WIDE_KERNEL(softmax_f32)
#else
packrt_status packrt_op_softmax_f32(packrt_call *call) {
  const float *input = prt_data(call, INPUT);
  float *output = prt_data(call, OUTPUT);
  float beta = *(const float *)prt_data(call, CONSTANT);
  int32_t length = prt_row_length(call);
  for (int32_t left = prt_elements(call, INPUT); left;
       left -= length, input += length, output += length) {
    float largest = input[0];
    float sum = 0;
    for (int32_t i = 1; i < length; i++) largest = input[i] > largest ? input[i] : largest;
    for (int32_t i = 0; i < length; i++)
      sum += output[i] = prt_exp_of_negative((input[i] - largest) * beta);
    for (int32_t i = 0; i < length; i++) output[i] /= sum;
  }
  return PACKRT_OK;
}
#endif

// Entry d of the table is exp(-d * scale * beta), with 31 fractional bits. Beyond its end that is
// 0.
static inline packrt_status prepare_with_table(const packrt_call *call, const prt_types *types) {
  PACKRT_TRY(prepare(call, types));
  const int32_t *table = prt_data(call, CONSTANT);
  bool valid = table[0] == INT32_MAX;
  for (int32_t i = prt_elements(call, CONSTANT) - 1; i; i--) valid = valid && table[i] >= 0;
  PRT_REQUIRE(call, valid, "a table of exponentials");
  return PACKRT_OK;
}

packrt_status packrt_prepare_softmax_s8(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_INT8, PRT_INT32 | PRT_CONSTANT, PRT_INT8);
  return prepare_with_table(call, types);
}

packrt_status packrt_op_softmax_s8(packrt_call *call) {
  const int8_t *input = prt_data(call, INPUT);
  int8_t *output = prt_data(call, OUTPUT);
  const int32_t *table = prt_data(call, CONSTANT);
  int32_t entries = prt_elements(call, CONSTANT);
  int32_t length = prt_row_length(call);
  for (int32_t left = prt_elements(call, INPUT); left;
       left -= length, input += length, output += length) {
    const int32_t largest = prt_largest_of_s8(input, length);
    uint64_t sum = prt_sum_of_powers(input, length, largest, table, entries, SUM_BITS);
    // From a sum of 512 on, every result is under half a step.
    int headroom =
        sum >> 28 ? 0 : __builtin_clzl((unsigned long)sum) - (int)(sizeof(long) * 8 - 32);
    int32_t inverse =
        headroom ? prt_reciprocal_of_one_plus((int32_t)((uint32_t)sum << headroom & INT32_MAX)) : 0;
    int32_t shift = prt_min(SUM_BITS - headroom + 31 - 8, 31);
    for (int32_t i = 0; i < length; i++) {
      int32_t power = largest - input[i] < entries ? table[largest - input[i]] : 0;
      output[i] =
          (int8_t)(prt_min(prt_rounding_shift(prt_high_product(inverse, power), shift), 255) +
                   INT8_MIN);
    }
  }
  return PACKRT_OK;
}

packrt_status packrt_prepare_softmax_s8_to_s16(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_INT8, PRT_INT32 | PRT_CONSTANT, PRT_INT16);
  return prepare_with_table(call, types);
}

packrt_status packrt_op_softmax_s8_to_s16(packrt_call *call) {
  const int8_t *input = prt_data(call, INPUT);
  int16_t *output = prt_data(call, OUTPUT);
  const int32_t *table = prt_data(call, CONSTANT);
  int32_t entries = prt_elements(call, CONSTANT);
  int32_t length = prt_row_length(call);
  for (int32_t left = prt_elements(call, INPUT); left;
       left -= length, input += length, output += length) {
    const int32_t largest = prt_largest_of_s8(input, length);
    uint64_t sum = prt_sum_of_powers(input, length, largest, table, entries, SUM_BITS);
    // The sum is (1 + fraction) * 2^exponent.
    int headroom = __builtin_clzll(sum);
    int32_t exponent = 63 - headroom - (31 - SUM_BITS);
    int32_t fraction = (int32_t)(sum << headroom >> 32 & INT32_MAX);
    int32_t shift = exponent + 31 - 16;
    int32_t inverse = shift <= 31 ? prt_reciprocal_of_one_plus(fraction) : 0;
    for (int32_t i = 0; i < length; i++) {
      int32_t power = largest - input[i] < entries ? table[largest - input[i]] : 0;
      int32_t share = prt_rounding_shift(prt_high_product(inverse, power), prt_min(shift, 31));
      output[i] = (int16_t)(prt_min(share, UINT16_MAX) + INT16_MIN);
    }
  }
  return PACKRT_OK;
}
