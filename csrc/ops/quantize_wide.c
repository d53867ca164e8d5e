// Quantization for int16 and int32, and with halves rounded to even: (input, attributes, output).
#include "../loops/elementary.h"
#include "../loops/fixed_point.h"
#include "unary.h"

enum { INPUT, ATTRS, OUTPUT };
enum { BLOCK = 32 };

static prt_quantization_attrs read_attrs(const packrt_call *call) {
  prt_quantization_attrs read;
  memcpy(&read, prt_data(call, ATTRS), sizeof read);
  return read;
}

static packrt_status prepare(const packrt_call *call, packrt_needs *needs, prt_types from,
                             prt_types to) {
  const prt_types types[] = {from, PRT_ATTRS, to, PRT_END};
  PACKRT_TRY(prt_prepare_unary(call, needs, types));
  PRT_REQUIRE(call, PRT_HOLDS(call, ATTRS, prt_quantization_attrs), "its attributes");
  PRT_REQUIRE(call, prt_is_s16(read_attrs(call).zero_point), "a zero point within int16");
  return PACKRT_OK;
}

// ---- From floats. A NaN becomes the lowest value.

static inline float steps_of(float x, prt_quantization_attrs to) {
  return prt_between(x / to.scale, -0x1p17F, 0x1p17F);
}

static inline int32_t halves_outwards(float steps) {
  int32_t whole = (int32_t)steps;
  return whole + (int32_t)(2 * (steps - (float)whole));
}

packrt_status packrt_prepare_quantize_s16(const packrt_call *call, packrt_needs *needs) {
  return prepare(call, needs, PRT_FLOAT32, PRT_INT16);
}

packrt_status packrt_op_quantize_s16(packrt_call *call) {
  const prt_quantization_attrs to = read_attrs(call);
  const prt_range_s8 range = {to.zero_point, INT16_MIN, INT16_MAX};
  PRT_MAP(call, float, int16_t, prt_finish_s8(halves_outwards(steps_of(x, to)), range));
  return PACKRT_OK;
}

packrt_status packrt_prepare_quantize_to_even(const packrt_call *call, packrt_needs *needs) {
  return prepare(call, needs, PRT_FLOAT32, PRT_8_BITS | PRT_INT16);
}

packrt_status packrt_op_quantize_to_even(packrt_call *call) {
  const prt_quantization_attrs to = read_attrs(call);
  prt_types type = prt_type_of(prt_arg(call, OUTPUT));
  if (type == PRT_INT16) {
    const prt_range_s8 range = {to.zero_point, INT16_MIN, INT16_MAX};
    PRT_MAP(call, float, int16_t, prt_finish_s8((int32_t)prt_round(steps_of(x, to)), range));
  } else {
    int32_t lowest = type == PRT_INT8 ? INT8_MIN : 0;
    const prt_range_s8 range = {to.zero_point, lowest, lowest + UINT8_MAX};
    PRT_MAP(call, float, uint8_t, prt_finish_s8((int32_t)prt_round(steps_of(x, to)), range));
  }
  return PACKRT_OK;
}

// ---- To floats

packrt_status packrt_prepare_dequantize_s16(const packrt_call *call, packrt_needs *needs) {
  return prepare(call, needs, PRT_INT16, PRT_FLOAT32);
}

packrt_status packrt_op_dequantize_s16(packrt_call *call) {
  const prt_quantization_attrs from = read_attrs(call);
  PRT_MAP(call, int16_t, float, (from.scale * (float)(x - from.zero_point)));
  return PACKRT_OK;
}

// ---- Among integers of 8 to 32 bits, by way of int32

packrt_status packrt_prepare_rescale(const packrt_call *call, packrt_needs *needs) {
  PRT_SIGNATURE(types, PRT_8_BITS | PRT_INT16 | PRT_INT32, PRT_ATTRS,
                PRT_8_BITS | PRT_INT16 | PRT_INT32);
  PACKRT_TRY(prt_prepare_unary(call, needs, types));
  PRT_REQUIRE(call, PRT_HOLDS(call, ATTRS, prt_rescale_attrs), "its attributes");
  const prt_rescale_attrs *attrs = prt_data(call, ATTRS);
  int64_t lowest = (int64_t)attrs->range.low - attrs->range.zero_point;
  int64_t highest = (int64_t)attrs->range.high - attrs->range.zero_point;
  PRT_REQUIRE(call, INT32_MIN <= lowest && lowest <= highest && highest <= INT32_MAX,
              "bounds in order, within 2^31 of the zero point");
  PRT_REQUIRE(call, prt_valid_scales(&attrs->scale, 1), "a valid scale");
  return PACKRT_OK;
}

static void load(const packrt_tensor *input, int32_t start, int32_t count, int32_t *block) {
  const uint8_t *bytes = input->data;
  if (input->dtype.bits == 8) {
    int32_t flip = input->dtype.code == PACKRT_INT ? 128 : 0;
    for (int32_t i = 0; i < count; i++) block[i] = (bytes[start + i] ^ flip) - flip;
  } else if (input->dtype.bits == 16) {
    for (int32_t i = 0; i < count; i++) block[i] = ((const int16_t *)input->data)[start + i];
  } else {
    for (int32_t i = 0; i < count; i++) block[i] = ((const int32_t *)input->data)[start + i];
  }
}

static void store(const packrt_tensor *output, int32_t start, int32_t count, const int32_t *block) {
  void *data = output->data;
  if (output->dtype.bits == 8) {
    for (int32_t i = 0; i < count; i++) ((uint8_t *)data)[start + i] = (uint8_t)block[i];
  } else if (output->dtype.bits == 16) {
    for (int32_t i = 0; i < count; i++) ((int16_t *)data)[start + i] = (int16_t)block[i];
  } else {
    for (int32_t i = 0; i < count; i++) ((int32_t *)data)[start + i] = block[i];
  }
}

packrt_status packrt_op_rescale(packrt_call *call) {
  const prt_rescale_attrs attrs = *(const prt_rescale_attrs *)prt_data(call, ATTRS);
  int32_t total = prt_elements(call, INPUT);
  for (int32_t start = 0, count = 0; start < total; start += count) {
    int32_t block[BLOCK];
    count = prt_min(total - start, BLOCK);
    load(prt_arg(call, INPUT), start, count, block);
    for (int32_t i = 0; i < count; i++) {
      int32_t steps = (int32_t)((uint32_t)block[i] - (uint32_t)attrs.input_zero_point);
      block[i] = prt_finish_s8(prt_saturating_rescale(steps, attrs.scale), attrs.range);
    }
    store(prt_arg(call, OUTPUT), start, count, block);
  }
  return PACKRT_OK;
}
