// Softmax of int16 along the last axis: (input, tables, attributes, output). The two tables hold
// exp(x) from -10 to 0 and 1 / x from 1 to 2, with 15 fractional bits, as does the output.
#include "rows.h"

enum { INPUT, TABLES, ATTRS, OUTPUT };
enum { ENTRIES = 513, STEP_BITS = 7, LONGEST_ROW = 1 << 16 };

packrt_status packrt_prepare_softmax_s16(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_INT16, PRT_INT16 | PRT_CONSTANT, PRT_ATTRS, PRT_INT16);
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(call,
              prt_arg(call, INPUT)->rank > 0 && prt_row_length(call) <= LONGEST_ROW &&
                  prt_elements(call, INPUT) == prt_elements(call, OUTPUT),
              "rows of at most 65536, and an output of the input's size");
  const int16_t *tables = prt_data(call, TABLES);
  bool valid = prt_elements(call, TABLES) == 2 * ENTRIES;
  for (int32_t i = 0; valid && i < 2 * ENTRIES; i++) valid = tables[i] > 0;
  PRT_REQUIRE(call, valid, "two tables of 513 positive entries");
  const prt_softmax_s16_attrs *attrs = prt_data(call, ATTRS);
  PRT_REQUIRE(call,
              PRT_HOLDS(call, ATTRS, prt_softmax_s16_attrs) && prt_valid_scales(&attrs->scale, 1),
              "a valid scale");
  return PACKRT_OK;
}

// The table spans the positions from 0 to 65535. Others count as its ends.
static int32_t interpolate(const int16_t *table, int32_t position) {
  position = prt_min(prt_max(position, 0), UINT16_MAX);
  const int16_t *below = table + (position >> STEP_BITS);
  const int32_t rise = (below[1] - below[0]) * (position % (1 << STEP_BITS));
  return below[0] + ((rise + (1 << (STEP_BITS - 1))) >> STEP_BITS);
}

packrt_status packrt_op_softmax_s16(packrt_call *call) {
  const int16_t *input = prt_data(call, INPUT);
  int16_t *output = prt_data(call, OUTPUT);
  const int16_t *exponentials = prt_data(call, TABLES);
  const int16_t *reciprocals = exponentials + ENTRIES;
  const prt_scale scale = ((const prt_softmax_s16_attrs *)prt_data(call, ATTRS))->scale;
  const int32_t lowest_to_scale = INT32_MIN >> prt_max(scale.shift, 0);
  const int32_t length = prt_row_length(call);
  for (int32_t left = prt_elements(call, INPUT); left;
       left -= length, input += length, output += length) {
    int32_t largest = INT16_MIN;
    for (int32_t i = 0; i < length; i++) largest = prt_max(largest, input[i]);
    uint32_t sum = 0;
    for (int32_t i = 0; i < length; i++) {
      int32_t below_top = prt_rescale(prt_max(input[i] - largest, lowest_to_scale), scale);
      output[i] = (int16_t)interpolate(exponentials, UINT16_MAX + below_top);
      sum += (uint16_t)output[i];
    }
    // The sum is 2^exponent times a number from 1 to 2, which gets 16 fractional bits.
    const int exponent = (int)(sizeof(long) * 8) - 1 - __builtin_clzl(sum);
    const int32_t mantissa = (int32_t)(((sum << (30 - exponent)) + (1U << 13)) >> 14);
    const int32_t inverse = interpolate(reciprocals, mantissa - (1 << 16));
    for (int32_t i = 0; i < length; i++)
      output[i] = (int16_t)prt_min(prt_rounding_shift(output[i] * inverse, exponent), INT16_MAX);
  }
  return PACKRT_OK;
}
