// A pool or a mean of a whole image that arrives in bands: (input, attributes, output). The results
// are those of `pool2d` and `reduce`, since each channel is added in the same order.
#include "args.h"

enum { INPUT, ATTRS, OUTPUT };

static packrt_status prepare(const packrt_call *call, prt_types input, prt_types output,
                             size_t attribute_bytes) {
  const prt_types types[] = {input, PRT_ATTRS, output, PRT_END};
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(call, (size_t)prt_elements(call, ATTRS) == attribute_bytes / 4, "its attributes");
  const int32_t channels = prt_elements(call, OUTPUT);
  PRT_REQUIRE(call,
              channels && prt_elements(call, INPUT) && prt_elements(call, INPUT) % channels == 0,
              "whole pixels");
  return PACKRT_OK;
}

// ---- Adding pixels to the sums that the output holds

static void *started_sums(const packrt_call *call) {
  const prt_accumulate_attrs *attrs = prt_data(call, ATTRS);
  if (attrs->starts) memset(prt_data(call, OUTPUT), 0, packrt_tensor_bytes(prt_arg(call, OUTPUT)));
  return prt_data(call, OUTPUT);
}

packrt_status packrt_prepare_accumulate_s8(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_INT8, PRT_INT32, sizeof(prt_accumulate_attrs));
}

packrt_status packrt_op_accumulate_s8(packrt_call *call) {
  const int8_t *restrict input = prt_data(call, INPUT);
  int32_t *restrict sums = started_sums(call);
  const int32_t channels = prt_elements(call, OUTPUT);
  for (int32_t left = prt_elements(call, INPUT); left; left -= channels, input += channels) {
    for (int32_t i = 0; i < channels; i++) sums[i] = prt_wrapping_add(sums[i], input[i]);
  }
  return PACKRT_OK;
}

packrt_status packrt_prepare_accumulate_f32(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_FLOAT32, PRT_FLOAT32, sizeof(prt_accumulate_attrs));
}

packrt_status packrt_op_accumulate_f32(packrt_call *call) {
  const float *restrict input = prt_data(call, INPUT);
  float *restrict sums = started_sums(call);
  const int32_t channels = prt_elements(call, OUTPUT);
  for (int32_t left = prt_elements(call, INPUT); left; left -= channels, input += channels) {
    for (int32_t i = 0; i < channels; i++) sums[i] += input[i];
  }
  return PACKRT_OK;
}

// ---- Dividing the sums

packrt_status packrt_prepare_average_s8(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PACKRT_TRY(prepare(call, PRT_INT32, PRT_INT8, sizeof(prt_average_s8_attrs)));
  const prt_average_s8_attrs *attrs = prt_data(call, ATTRS);
  PRT_REQUIRE(call, attrs->count > 0 && prt_valid_range(&attrs->range), "valid attributes");
  return PACKRT_OK;
}

packrt_status packrt_op_average_s8(packrt_call *call) {
  const prt_average_s8_attrs *attrs = prt_data(call, ATTRS);
  const int32_t *sums = prt_data(call, INPUT);
  int8_t *output = prt_data(call, OUTPUT);
  const int32_t half = attrs->count / 2;
  for (int32_t i = 0, channels = prt_elements(call, OUTPUT); i < channels; i++) {
    const int32_t rounded = prt_wrapping_add(sums[i], sums[i] > 0 ? half : -half);
    output[i] = (int8_t)prt_finish_s8(rounded / attrs->count, attrs->range);
  }
  return PACKRT_OK;
}

packrt_status packrt_prepare_average_f32(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PACKRT_TRY(prepare(call, PRT_FLOAT32, PRT_FLOAT32, sizeof(prt_average_f32_attrs)));
  PRT_REQUIRE(call, *(const int32_t *)prt_data(call, ATTRS) > 0, "valid attributes");
  return PACKRT_OK;
}

packrt_status packrt_op_average_f32(packrt_call *call) {
  prt_average_f32_attrs attrs;
  memcpy(&attrs, prt_data(call, ATTRS), sizeof attrs);
  const float *sums = prt_data(call, INPUT);
  float *output = prt_data(call, OUTPUT);
  for (int32_t i = 0, channels = prt_elements(call, OUTPUT); i < channels; i++)
    output[i] = prt_finish_f32(sums[i] / (float)attrs.count, attrs.bounds);
  return PACKRT_OK;
}
