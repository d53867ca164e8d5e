// The sums, means and products along an axis that reduce.c lacks.
#include "reduce.h"

static packrt_status prepare(const packrt_call *call, prt_types types, bool sums, bool products) {
  PACKRT_TRY(prt_check_middle_axis(call, types, sizeof(prt_total_attrs)));
  const prt_total_attrs *attrs = prt_data(call, PRT_AXIS_ATTRS);
  PRT_REQUIRE(call,
              (uint32_t)attrs->kind <= PRT_TOTAL_PROD &&
                  (attrs->kind == PRT_TOTAL_PROD ? products : sums) &&
                  attrs->input_zero_point == (int16_t)attrs->input_zero_point &&
                  attrs->output_zero_point == (int16_t)attrs->output_zero_point &&
                  prt_valid_scales(&attrs->scale, 1),
              "valid attributes");
  return prt_check_axis_output(call, PRT_TYPE_OF_INPUT, 1);
}

static int32_t clamped(int64_t value, int32_t most) {
  return value > most ? most : value < -most - 1 ? -most - 1 : (int32_t)value;
}

packrt_status packrt_prepare_total_integers(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_INT32 | PRT_INT64, true, true);
}

packrt_status packrt_op_total_integers(packrt_call *call) {
  const prt_total_attrs *attrs = prt_data(call, PRT_AXIS_ATTRS);
  const prt_middle_axis axis = attrs->axis;
  const packrt_tensor *input = prt_arg(call, PRT_AXIS_INPUT);
  bool multiplies = attrs->kind == PRT_TOTAL_PROD;
  for (int32_t at = 0; at < axis.outer * axis.inner; at++) {
    int32_t start = prt_column_start(axis, at);
    uint64_t total = multiplies ? 1 : 0;
    for (int32_t k = 0; k < axis.length; k++) {
      uint64_t x = (uint64_t)prt_read_index(input, start + k * axis.inner);
      total = multiplies ? total * x : total + x;
    }
    int64_t result = attrs->kind == PRT_TOTAL_MEAN ? (int64_t)total / axis.length : (int64_t)total;
    prt_store_integer(prt_arg(call, PRT_AXIS_OUTPUT), at, result);
  }
  return PACKRT_OK;
}

packrt_status packrt_prepare_sum_s16(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_INT16, true, false);
}

packrt_status packrt_op_sum_s16(packrt_call *call) {
  const prt_total_attrs attrs = *(const prt_total_attrs *)prt_data(call, PRT_AXIS_ATTRS);
  const int16_t *input = prt_data(call, PRT_AXIS_INPUT);
  int16_t *output = prt_data(call, PRT_AXIS_OUTPUT);
  for (int32_t at = 0; at < attrs.axis.outer * attrs.axis.inner; at++) {
    const int16_t *column = input + prt_column_start(attrs.axis, at);
    int32_t sum = 0;
    for (int32_t k = 0; k < attrs.axis.length; k++)
      sum = prt_wrapping_add(sum, column[k * attrs.axis.inner] - attrs.input_zero_point);
    int64_t result = (int64_t)prt_rescale(sum, attrs.scale) + attrs.output_zero_point;
    output[at] = (int16_t)clamped(result, INT16_MAX);
  }
  return PACKRT_OK;
}

packrt_status packrt_prepare_product_f32(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_FLOAT32, false, true);
}

packrt_status packrt_op_product_f32(packrt_call *call) {
  const prt_middle_axis axis = ((const prt_total_attrs *)prt_data(call, PRT_AXIS_ATTRS))->axis;
  const float *input = prt_data(call, PRT_AXIS_INPUT);
  float *output = prt_data(call, PRT_AXIS_OUTPUT);
  for (int32_t at = 0; at < axis.outer * axis.inner; at++) {
    const float *column = input + prt_column_start(axis, at);
    float product = 1;
    for (int32_t k = 0; k < axis.length; k++) product *= column[k * axis.inner];
    output[at] = product;
  }
  return PACKRT_OK;
}

packrt_status packrt_prepare_product_quantized(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PACKRT_TRY(prepare(call, PRT_INT8 | PRT_INT16, false, true));
  const prt_total_attrs *attrs = prt_data(call, PRT_AXIS_ATTRS);
  PRT_REQUIRE(call, attrs->scale.shift < 15, "a factor under 2^14");
  return PACKRT_OK;
}

// For a value of up to 48 bits. As in LiteRT, only the multiplier's top 15 bits count.
static int32_t rescale_product(int64_t value, prt_scale scale) {
  int32_t multiplier = prt_min((scale.multiplier >> 15) + 1, UINT16_MAX) >> 1;
  return clamped(((value * multiplier >> (14 - scale.shift)) + 1) >> 1, INT32_MAX);
}

packrt_status packrt_op_product_quantized(packrt_call *call) {
  const prt_total_attrs attrs = *(const prt_total_attrs *)prt_data(call, PRT_AXIS_ATTRS);
  const void *input = prt_data(call, PRT_AXIS_INPUT);
  void *output = prt_data(call, PRT_AXIS_OUTPUT);
  bool is_wide = prt_arg(call, PRT_AXIS_INPUT)->dtype.bits == 16;
  for (int32_t at = 0; at < attrs.axis.outer * attrs.axis.inner; at++) {
    int32_t start = prt_column_start(attrs.axis, at);
    int32_t product = 0;
    for (int32_t k = 0; k < attrs.axis.length; k++) {
      int32_t from = start + k * attrs.axis.inner;
      int32_t x = (is_wide ? ((const int16_t *)input)[from] : ((const int8_t *)input)[from]) -
                  attrs.input_zero_point;
      product = k ? rescale_product((int64_t)product * x, attrs.scale) : x;
    }
    int64_t result = (int64_t)rescale_product(product, attrs.scale) + attrs.output_zero_point;
    if (is_wide) {
      ((int16_t *)output)[at] = (int16_t)clamped(result, INT16_MAX);
    } else {
      ((int8_t *)output)[at] = (int8_t)clamped(result, INT8_MAX);
    }
  }
  return PACKRT_OK;
}
