// Functions of one element: (input, table or attributes, output).
#include "args.h"

enum { INPUT, ATTRS, OUTPUT };
enum { CLIP, LEAKY_RELU, HARD_SWISH, LOGISTIC, TANH };

typedef struct unary_attrs {
  int32_t kind;
  prt_range_f32 bounds;  // for a leaky ReLU, `low` is the slope
} unary_attrs;

static packrt_status prepare(const packrt_call *call, const char *types, int32_t constants) {
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(call,
              prt_elements(call, INPUT) == prt_elements(call, OUTPUT) &&
                  prt_elements(call, ATTRS) == constants,
              "an output of the input's size, and its constants");
  return PACKRT_OK;
}

// Any function of 8 bits: the input's byte, as unsigned, is the index.
packrt_status packrt_prepare_lookup(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, "oOo", 256);
}

packrt_status packrt_op_lookup(packrt_call *call) {
  const uint8_t *input = prt_data(call, INPUT);
  const uint8_t *table = prt_data(call, ATTRS);
  uint8_t *output = prt_data(call, OUTPUT);
  for (int32_t i = 0, count = prt_elements(call, INPUT); i < count; i++)
    output[i] = table[input[i]];
  return PACKRT_OK;
}

packrt_status packrt_prepare_unary_f32(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PACKRT_TRY(prepare(call, "fIf", sizeof(unary_attrs) / 4));
  PRT_REQUIRE(call, *(const uint32_t *)prt_data(call, ATTRS) <= TANH, "a function that it has");
  return PACKRT_OK;
}

static inline float apply(int32_t kind, prt_range_f32 bounds, float x) {
  if (kind == CLIP) return prt_finish_f32(x, bounds);
  if (kind == LEAKY_RELU) return x * (x > 0 ? 1 : bounds.low);
  if (kind == HARD_SWISH) return x * prt_finish_f32(x + 3, (prt_range_f32){0, 6}) / 6;
  float magnitude = __builtin_fabsf(x);
  float power = prt_exp_of_negative(kind == LOGISTIC ? -magnitude : -2 * magnitude);
  if (kind == LOGISTIC) return (x < 0 ? power : 1) / (1 + power);
  // Near zero the quotient loses its digits, and the series needs only a few terms.
  float series = x + x * x * x * (-1.0F / 3 + x * x * (2.0F / 15 - x * x * (17.0F / 315)));
  float quotient = __builtin_copysignf((1 - power) / (1 + power), x);
  return magnitude < 0.125F ? series : quotient;
}

static inline void apply_to_all(const packrt_call *call, int32_t kind, prt_range_f32 bounds) {
  const float *input = prt_data(call, INPUT);
  float *output = prt_data(call, OUTPUT);
  for (int32_t i = 0, count = prt_elements(call, INPUT); i < count; i++)
    output[i] = apply(kind, bounds, input[i]);
}

packrt_status packrt_op_unary_f32(packrt_call *call) {
  unary_attrs attrs;
  memcpy(&attrs, prt_data(call, ATTRS), sizeof attrs);
  // A constant kind lets the compiler vectorise each loop.
  if (attrs.kind == CLIP) apply_to_all(call, CLIP, attrs.bounds);
  if (attrs.kind == LEAKY_RELU) apply_to_all(call, LEAKY_RELU, attrs.bounds);
  if (attrs.kind == HARD_SWISH) apply_to_all(call, HARD_SWISH, attrs.bounds);
  if (attrs.kind == LOGISTIC) apply_to_all(call, LOGISTIC, attrs.bounds);
  if (attrs.kind == TANH) apply_to_all(call, TANH, attrs.bounds);
  return PACKRT_OK;
}
