// Between float, int32 sums and 8 bits: (input, [scales,] attributes, output).
#include "../loops/halves.h"
#include "../loops/wide.h"
#include "args.h"

enum { INPUT, ATTRS, OUTPUT };

static prt_quantization_attrs read_attrs(const packrt_call *call) {
  prt_quantization_attrs read;
  memcpy(&read, prt_data(call, ATTRS), sizeof read);
  return read;
}

// uint8 is int8 plus 128, so one loop serves both.
static int32_t bias_of(const packrt_tensor *tensor) {
  return tensor->dtype.code == PACKRT_UINT ? 128 : 0;
}

static packrt_status prepare(const packrt_call *call, const prt_types *types) {
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(call,
              prt_elements(call, INPUT) == prt_elements(call, OUTPUT) &&
                  PRT_HOLDS(call, ATTRS, prt_quantization_attrs),
              "an output of the input's size, and its attributes");
  int32_t zero_point = read_attrs(call).zero_point;
  PRT_REQUIRE(call, zero_point >= INT8_MIN && zero_point <= UINT8_MAX,
              "a zero point within 8 bits");
  return PACKRT_OK;
}

packrt_status packrt_prepare_quantize(const packrt_call *call, packrt_needs *needs) {
  packrt_allow_in_place(needs, INPUT);
  PRT_SIGNATURE(types, PRT_FLOAT32, PRT_ATTRS, PRT_8_BITS);
  return prepare(call, types);
}

// Halves round away from zero. A NaN becomes the lowest value.
static packrt_status run_quantize(packrt_call *call) {
  prt_quantization_attrs to = read_attrs(call);
  int32_t bias = bias_of(prt_arg(call, OUTPUT));
  const float low = (float)(INT8_MIN + bias - to.zero_point);
  const float high = (float)(INT8_MAX + bias - to.zero_point);
  const float *input = prt_data(call, INPUT);
  uint8_t *output = prt_data(call, OUTPUT);
  for (int32_t i = 0, count = prt_elements(call, INPUT); i < count; i++) {
    float steps = input[i] / to.scale;
    steps = steps > low ? steps : low;
    steps = steps < high ? steps : high;
    int32_t whole = (int32_t)steps;
    whole += (int32_t)(2 * (steps - (float)whole));
    output[i] = (uint8_t)(whole + to.zero_point);
  }
  return PACKRT_OK;
}
PRT_DEFINE_WIDE_KERNEL(quantize)

packrt_status packrt_prepare_dequantize(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_8_BITS | PRT_FLOAT16, PRT_ATTRS, PRT_FLOAT32);
  return prepare(call, types);
}

static packrt_status run_dequantize(packrt_call *call) {
  const packrt_tensor *input = prt_arg(call, INPUT);
  float *output = prt_data(call, OUTPUT);
  int32_t count = prt_elements(call, INPUT);
  if (prt_type_of(input) == PRT_FLOAT16) {
    for (int32_t i = 0; i < count; i++)
      output[i] = prt_float_of_half(((const uint16_t *)input->data)[i]);
    return PACKRT_OK;
  }
  prt_quantization_attrs from = read_attrs(call);
  int32_t flip = 128 - bias_of(input);
  for (int32_t i = 0; i < count; i++) {
    output[i] =
        from.scale * (float)((((const uint8_t *)input->data)[i] ^ flip) - flip - from.zero_point);
  }
  return PACKRT_OK;
}
PRT_DEFINE_WIDE_KERNEL(dequantize)

// (int32 input, scales, attributes, output). The scales repeat along the input.
enum { SCALES = 1, REQUANTIZE_ATTRS, REQUANTIZE_OUTPUT };

packrt_status packrt_prepare_requantize(const packrt_call *call, packrt_needs *needs) {
  packrt_allow_in_place(needs, INPUT);
  PRT_SIGNATURE(types, PRT_INT32, PRT_ATTRS, PRT_ATTRS, PRT_8_BITS);
  PACKRT_TRY(prt_check_tensors(call, types));
  int32_t scales = prt_elements(call, SCALES) / 2;
  PRT_REQUIRE(call, scales && prt_valid_scales(prt_data(call, SCALES), scales), "valid scales");
  PRT_REQUIRE(call,
              prt_elements(call, INPUT) == prt_elements(call, REQUANTIZE_OUTPUT) &&
                  prt_elements(call, INPUT) % scales == 0,
              "sizes that fit each other");
  PRT_REQUIRE(
      call,
      PRT_HOLDS(call, REQUANTIZE_ATTRS, prt_requantize_attrs) &&
          prt_valid_range(&((const prt_requantize_attrs *)prt_data(call, REQUANTIZE_ATTRS))->range),
      "valid attributes");
  return PACKRT_OK;
}

packrt_status packrt_op_requantize(packrt_call *call) {
  const int32_t *input = prt_data(call, INPUT);
  const prt_scale *scales = prt_data(call, SCALES);
  const prt_requantize_attrs attrs =
      *(const prt_requantize_attrs *)prt_data(call, REQUANTIZE_ATTRS);
  uint8_t *output = prt_data(call, REQUANTIZE_OUTPUT);
  int32_t channels = prt_elements(call, SCALES) / 2;
  int32_t bias = bias_of(prt_arg(call, REQUANTIZE_OUTPUT));
  for (int32_t left = prt_elements(call, INPUT); left; left -= channels) {
    for (int32_t i = 0; i < channels; i++) {
      int32_t value = (int32_t)((uint32_t)*input++ - (uint32_t)attrs.input_zero_point);
      *output++ = (uint8_t)(prt_finish_s8(prt_rescale(value, scales[i]), attrs.range) + bias);
    }
  }
  return PACKRT_OK;
}
