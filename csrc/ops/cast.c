// From one element type to another: (input, output). An integer that does not fit wraps round.
#include "../loops/maths.h"
#include "args.h"

enum { INPUT, OUTPUT };
enum { BLOCK = 32 };

// Whether it holds bools, or integers of 8 to 64 bits other than uint64.
static bool is_whole(const packrt_tensor *tensor) {
  packrt_dtype type = tensor->dtype;
  bool wide_unsigned =
      type.code == PACKRT_UINT && type.lanes == 1 && (type.bits == 16 || type.bits == 32);
  return wide_unsigned ||
         prt_type_of(tensor) & (PRT_BOOLEAN | PRT_8_BITS | PRT_INT16 | PRT_INDICES);
}

// PRT_ANY_TYPE stands for what `is_whole` allows.
static packrt_status prepare(const packrt_call *call, prt_types from, prt_types to) {
  const prt_types types[] = {from, to, PRT_END};
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(call,
              (from != PRT_ANY_TYPE || is_whole(prt_arg(call, INPUT))) &&
                  (to != PRT_ANY_TYPE || is_whole(prt_arg(call, OUTPUT))),
              "integers or bools");
  PRT_REQUIRE(call, prt_elements(call, INPUT) == prt_elements(call, OUTPUT),
              "an output of the input's size");
  return PACKRT_OK;
}

// Sets `count` elements of `output` to `result`, an expression of the element `x` of `input`.
#define CONVERT(From, To, result)            \
  for (int32_t i = 0; i < count; i++) {      \
    const From x = ((const From *)input)[i]; \
    ((To *)output)[i] = (To)(result);        \
  }

#define CONVERT_WHOLE_NUMBERS(type, To)                        \
  if ((type).code == PACKRT_BOOL) {                            \
    CONVERT(uint8_t, To, x != 0)                               \
  } else if ((type).bits == 8 && (type).code == PACKRT_INT) {  \
    CONVERT(int8_t, To, x)                                     \
  } else if ((type).bits == 8) {                               \
    CONVERT(uint8_t, To, x)                                    \
  } else if ((type).bits == 16 && (type).code == PACKRT_INT) { \
    CONVERT(int16_t, To, x)                                    \
  } else if ((type).bits == 16) {                              \
    CONVERT(uint16_t, To, x)                                   \
  } else if ((type).bits == 32 && (type).code == PACKRT_INT) { \
    CONVERT(int32_t, To, x)                                    \
  } else if ((type).bits == 32) {                              \
    CONVERT(uint32_t, To, x)                                   \
  } else {                                                     \
    CONVERT(int64_t, To, x)                                    \
  }

// ---- Among integers and bools, by way of int64

static void widen(const void *input, packrt_dtype type, int64_t *output, int32_t count) {
  CONVERT_WHOLE_NUMBERS(type, int64_t)
}

static void narrow(const int64_t *input, void *output, packrt_dtype type, int32_t count) {
  if (type.code == PACKRT_BOOL) {
    CONVERT(int64_t, uint8_t, x != 0)
  } else if (type.bits == 8) {
    CONVERT(int64_t, uint8_t, x)
  } else if (type.bits == 16) {
    CONVERT(int64_t, uint16_t, x)
  } else if (type.bits == 32) {
    CONVERT(int64_t, uint32_t, x)
  } else {
    CONVERT(int64_t, int64_t, x)
  }
}

packrt_status packrt_prepare_cast_integers(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_ANY_TYPE, PRT_ANY_TYPE);
}

packrt_status packrt_op_cast_integers(packrt_call *call) {
  packrt_dtype from = prt_arg(call, INPUT)->dtype;
  packrt_dtype to = prt_arg(call, OUTPUT)->dtype;
  const uint8_t *input = prt_data(call, INPUT);
  uint8_t *output = prt_data(call, OUTPUT);
  for (int32_t left = prt_elements(call, INPUT); left > 0; left -= BLOCK) {
    int64_t block[BLOCK];
    int32_t count = prt_min(left, BLOCK);
    widen(input, from, block, count);
    narrow(block, output, to, count);
    input += count * from.bits / 8;
    output += count * to.bits / 8;
  }
  return PACKRT_OK;
}

// ---- To and from float32

packrt_status packrt_prepare_cast_to_f32(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_ANY_TYPE, PRT_FLOAT32);
}

packrt_status packrt_op_cast_to_f32(packrt_call *call) {
  const void *input = prt_data(call, INPUT);
  void *output = prt_data(call, OUTPUT);
  int32_t count = prt_elements(call, INPUT);
  packrt_dtype from = prt_arg(call, INPUT)->dtype;
  CONVERT_WHOLE_NUMBERS(from, float)
  return PACKRT_OK;
}

// These two round towards zero and saturate. A NaN becomes 0.
static inline int32_t truncated_32(float x) {
  int32_t inside = (int32_t)(__builtin_fabsf(x) < 0x1p31F ? x : 0);
  return x >= 0x1p31F ? INT32_MAX : x <= -0x1p31F ? INT32_MIN : inside;
}

static inline int64_t truncated_64(float x) {
  int64_t inside = (int64_t)(__builtin_fabsf(x) < 0x1p63F ? x : 0);
  return x >= 0x1p63F ? INT64_MAX : x <= -0x1p63F ? INT64_MIN : inside;
}

packrt_status packrt_prepare_cast_from_f32(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_FLOAT32, PRT_ANY_TYPE);
}

packrt_status packrt_op_cast_from_f32(packrt_call *call) {
  const void *input = prt_data(call, INPUT);
  void *output = prt_data(call, OUTPUT);
  int32_t count = prt_elements(call, INPUT);
  packrt_dtype to = prt_arg(call, OUTPUT)->dtype;
  if (to.code == PACKRT_BOOL) {
    CONVERT(float, uint8_t, x != 0)
  } else if (to.bits == 8) {
    CONVERT(float, uint8_t, truncated_32(x))
  } else if (to.bits == 16) {
    CONVERT(float, uint16_t, truncated_32(x))
  } else if (to.bits == 64) {
    CONVERT(float, int64_t, truncated_64(x))
  } else if (to.code == PACKRT_INT) {
    CONVERT(float, int32_t, truncated_32(x))
  } else {
    CONVERT(float, uint32_t, truncated_64(x))
  }
  return PACKRT_OK;
}

// ---- From float32 to float16. `dequantize` goes the other way.

// The nearest, with ties to even.
static inline uint32_t half_bits(float x) {
  uint32_t sign = prt_bits_of(x) >> 16 & 0x8000U;
  float magnitude = __builtin_fabsf(x);
  if (!(magnitude < 65520)) return sign | (magnitude >= 65520 ? 0x7C00U : 0x7E00U);
  // The last place of a float from 1/2 to 1 is that of a subnormal half, so the sum does the
  // rounding.
  if (magnitude < 0x1p-14F) return sign | (prt_bits_of(magnitude + 0.5F) - prt_bits_of(0.5F));
  uint32_t bits = prt_bits_of(magnitude) - (112U << 23);
  return sign | (bits + 0xFFF + (bits >> 13 & 1)) >> 13;
}

packrt_status packrt_prepare_cast_to_f16(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_FLOAT32, PRT_FLOAT16);
}

packrt_status packrt_op_cast_to_f16(packrt_call *call) {
  const void *input = prt_data(call, INPUT);
  void *output = prt_data(call, OUTPUT);
  int32_t count = prt_elements(call, INPUT);
  CONVERT(float, uint16_t, half_bits(x))
  return PACKRT_OK;
}
