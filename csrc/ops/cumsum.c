// Running sums along an axis.
#include "reduce.h"

// The bits of an int8 sum below one step of the input.
enum { FRACTION_BITS = 19 };

static packrt_status prepare(const packrt_call *call, prt_types types) {
  PACKRT_TRY(prt_check_middle_axis(call, types, sizeof(prt_cumsum_attrs)));
  const prt_cumsum_attrs *attrs = prt_data(call, PRT_AXIS_ATTRS);
  PRT_REQUIRE(call,
              prt_is_s8(attrs->input_zero_point) && prt_is_s8(attrs->output_zero_point) &&
                  prt_valid_scales(&attrs->scale, 1) && attrs->scale.shift <= 0,
              "valid attributes");
  return prt_check_axis_output(call, PRT_TYPE_OF_INPUT, attrs->axis.length);
}

// Sums the elements `first`, `first + step` and so on.
typedef void (*column_loop)(const packrt_call *call, const prt_cumsum_attrs *attrs, int32_t first,
                            int32_t step);

static packrt_status run(const packrt_call *call, column_loop loop) {
  const prt_cumsum_attrs attrs = *(const prt_cumsum_attrs *)prt_data(call, PRT_AXIS_ATTRS);
  const prt_middle_axis axis = attrs.axis;
  for (int32_t column = 0; column < axis.outer * axis.inner; column++) {
    int32_t start = prt_column_start(axis, column);
    int32_t end = start + (axis.length - 1) * axis.inner;
    loop(call, &attrs, attrs.reverse ? end : start, attrs.reverse ? -axis.inner : axis.inner);
  }
  return PACKRT_OK;
}

static void column_f32(const packrt_call *call, const prt_cumsum_attrs *attrs, int32_t first,
                       int32_t step) {
  const float *input = prt_data(call, PRT_AXIS_INPUT);
  float *output = prt_data(call, PRT_AXIS_OUTPUT);
  float sum = 0;
  for (int32_t k = 0; k < attrs->axis.length; k++) {
    float before = sum;
    sum += input[first + k * step];
    output[first + k * step] = attrs->exclusive ? before : sum;
  }
}

static void column_integers(const packrt_call *call, const prt_cumsum_attrs *attrs, int32_t first,
                            int32_t step) {
  uint64_t sum = 0;
  for (int32_t k = 0; k < attrs->axis.length; k++) {
    uint64_t before = sum;
    sum += (uint64_t)prt_read_index(prt_arg(call, PRT_AXIS_INPUT), first + k * step);
    prt_store_integer(prt_arg(call, PRT_AXIS_OUTPUT), first + k * step,
                      (int64_t)(attrs->exclusive ? before : sum));
  }
}

// prt_rescale(sum << FRACTION_BITS, scale), in 64 bits so that no sum overflows.
static int32_t rescale_sum(int32_t sum, prt_scale scale) {
  int64_t high = (((int64_t)sum * scale.multiplier >> (30 - FRACTION_BITS)) + 1) >> 1;
  int64_t size = ((high < 0 ? -high : high) + ((int64_t)1 << -scale.shift >> 1)) >> -scale.shift;
  int32_t steps = size < UINT8_MAX ? (int32_t)size : UINT8_MAX;
  return high < 0 ? -steps : steps;
}

static void column_s8(const packrt_call *call, const prt_cumsum_attrs *attrs, int32_t first,
                      int32_t step) {
  const int8_t *input = prt_data(call, PRT_AXIS_INPUT);
  int8_t *output = prt_data(call, PRT_AXIS_OUTPUT);
  const prt_range_s8 range = {attrs->output_zero_point, INT8_MIN, INT8_MAX};
  int32_t sum = attrs->start;
  for (int32_t k = 0; k < attrs->axis.length; k++) {
    int32_t before = sum;
    sum = prt_wrapping_add(sum, input[first + k * step] - attrs->input_zero_point);
    output[first + k * step] =
        (int8_t)prt_finish_s8(rescale_sum(attrs->exclusive ? before : sum, attrs->scale), range);
  }
}

packrt_status packrt_prepare_cumsum_f32(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_FLOAT32);
}

packrt_status packrt_op_cumsum_f32(packrt_call *call) { return run(call, column_f32); }

packrt_status packrt_prepare_cumsum_integers(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_INT32 | PRT_INT64);
}

packrt_status packrt_op_cumsum_integers(packrt_call *call) { return run(call, column_integers); }

packrt_status packrt_prepare_cumsum_s8(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_INT8);
}

packrt_status packrt_op_cumsum_s8(packrt_call *call) { return run(call, column_s8); }
