// Between float, int32 sums and 8 bits: (input, [scales,] attributes, output).
#include "args.h"

enum { INPUT, ATTRS, OUTPUT };

typedef struct affine {
  float scale;
  int32_t zero_point;
} affine;

static affine read_affine(const packrt_call *call) {
  affine read;
  memcpy(&read, prt_data(call, ATTRS), sizeof read);
  return read;
}

// uint8 is int8 plus 128, so one loop serves both.
static int32_t bias_of(const packrt_tensor *tensor) {
  return tensor->dtype.code == PACKRT_UINT ? 128 : 0;
}

static packrt_status prepare(const packrt_call *call, const char *types) {
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(
      call,
      prt_elements(call, INPUT) == prt_elements(call, OUTPUT) && PRT_HOLDS(call, ATTRS, affine),
      "an output of the input's size, and its attributes");
  int32_t zero_point = read_affine(call).zero_point;
  PRT_REQUIRE(call, zero_point >= INT8_MIN && zero_point <= UINT8_MAX,
              "a zero point within 8 bits");
  return PACKRT_OK;
}

packrt_status packrt_prepare_quantize(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, "fIo");
}

// Halves round away from zero. A NaN becomes the lowest value.
packrt_status packrt_op_quantize(packrt_call *call) {
  affine to = read_affine(call);
  int32_t bias = bias_of(prt_arg(call, OUTPUT));
  prt_range_s8 range = {to.zero_point, INT8_MIN + bias, INT8_MAX + bias};
  const float *input = prt_data(call, INPUT);
  uint8_t *output = prt_data(call, OUTPUT);
  for (int32_t i = 0, count = prt_elements(call, INPUT); i < count; i++) {
    float steps = input[i] / to.scale;
    steps = steps > -512 ? steps : -512;
    steps = steps < 512 ? steps : 512;
    int32_t whole = (int32_t)steps;
    whole += (int32_t)(2 * (steps - (float)whole));
    output[i] = (uint8_t)prt_finish_s8(whole, range);
  }
  return PACKRT_OK;
}

static bool is_float16(packrt_dtype dtype) {
  return dtype.code == PACKRT_FLOAT && dtype.bits == 16 && dtype.lanes == 1;
}

packrt_status packrt_prepare_dequantize(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PACKRT_TRY(prepare(call, "?If"));
  return is_float16(prt_arg(call, INPUT)->dtype) ? PACKRT_OK : prt_check_tensor(call, INPUT, 'o');
}

static float widen(uint16_t half) {
  uint32_t magnitude = half & 0x7FFFU;
  uint32_t bits = (magnitude << 13) + (magnitude >= 0x7C00 ? 224U << 23 : 112U << 23);
  float value;
  memcpy(&value, &bits, sizeof value);
  if (magnitude < 0x400) value = (float)magnitude * 0x1p-24F;
  return half >> 15 ? -value : value;
}

packrt_status packrt_op_dequantize(packrt_call *call) {
  const packrt_tensor *input = prt_arg(call, INPUT);
  float *output = prt_data(call, OUTPUT);
  int32_t count = prt_elements(call, INPUT);
  if (is_float16(input->dtype)) {
    for (int32_t i = 0; i < count; i++) output[i] = widen(((const uint16_t *)input->data)[i]);
    return PACKRT_OK;
  }
  affine from = read_affine(call);
  int32_t flip = 128 - bias_of(input);
  for (int32_t i = 0; i < count; i++) {
    output[i] =
        from.scale * (float)((((const uint8_t *)input->data)[i] ^ flip) - flip - from.zero_point);
  }
  return PACKRT_OK;
}

// (int32 input, scales, attributes, output). The scales repeat along the input.
typedef struct requantize_attrs {
  int32_t input_zero_point;
  prt_range_s8 range;  // for a uint8 output, less 128
} requantize_attrs;

packrt_status packrt_prepare_requantize(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PACKRT_TRY(prt_check_tensors(call, "iIIo"));
  int32_t scales = prt_elements(call, 1) / 2;
  PRT_REQUIRE(call, scales && prt_valid_scales(prt_data(call, 1), scales), "valid scales");
  PRT_REQUIRE(call,
              prt_elements(call, 0) == prt_elements(call, 3) && prt_elements(call, 0) % scales == 0,
              "sizes that fit each other");
  PRT_REQUIRE(call,
              PRT_HOLDS(call, 2, requantize_attrs) &&
                  prt_valid_range(&((const requantize_attrs *)prt_data(call, 2))->range),
              "valid attributes");
  return PACKRT_OK;
}

packrt_status packrt_op_requantize(packrt_call *call) {
  const int32_t *input = prt_data(call, 0);
  const prt_scale *scales = prt_data(call, 1);
  const requantize_attrs attrs = *(const requantize_attrs *)prt_data(call, 2);
  uint8_t *output = prt_data(call, 3);
  int32_t channels = prt_elements(call, 1) / 2;
  int32_t bias = bias_of(prt_arg(call, 3));
  for (int32_t left = prt_elements(call, 0); left; left -= channels) {
    for (int32_t i = 0; i < channels; i++) {
      int32_t value = (int32_t)((uint32_t)*input++ - (uint32_t)attrs.input_zero_point);
      *output++ = (uint8_t)(prt_finish_s8(prt_rescale(value, scales[i]), attrs.range) + bias);
    }
  }
  return PACKRT_OK;
}
