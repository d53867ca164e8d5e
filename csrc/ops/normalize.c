// Scaling each row, which is the last axis, by its own size or spread.
#include "../loops/fixed_point.h"
#include "../loops/maths.h"
#include "../loops/wide.h"
#include "rows.h"

// Partial sums that are kept apart, so that a row's sum is vectorised. Their number is the same on
// every CPU, and so is the result.
enum { LANES = 16 };

// Of each element's distance from `centre`, or of its square.
static inline float row_sum(const float *row, int32_t length, float centre, bool squared) {
  float lanes[LANES] = {0};
  int32_t k = 0;
  for (; k <= length - LANES; k += LANES) {
    for (int32_t i = 0; i < LANES; i++) {
      float x = row[k + i] - centre;
      lanes[i] += squared ? x * x : x;
    }
  }
  float sum = 0;
  for (int32_t i = 0; i < LANES / 4; i++)
    sum += (lanes[i] + lanes[i + LANES / 4]) + (lanes[i + LANES / 2] + lanes[i + LANES / 4 * 3]);
  for (; k < length; k++) sum += squared ? (row[k] - centre) * (row[k] - centre) : row[k] - centre;
  return sum;
}

// (input, a scale for each element of a row or none, a bias likewise, attributes, output)
enum { LAYER_INPUT, LAYER_SCALE, LAYER_BIAS, LAYER_ATTRS, LAYER_OUTPUT };

packrt_status packrt_prepare_layer_norm_f32(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_FLOAT32, PRT_FLOAT32, PRT_FLOAT32, PRT_ATTRS, PRT_FLOAT32);
  PACKRT_TRY(prt_check_rows(call, types));
  PRT_REQUIRE(call, PRT_HOLDS(call, LAYER_ATTRS, prt_normalize_attrs), "its attributes");
  for (int32_t i = LAYER_SCALE; i <= LAYER_BIAS; i++) {
    PRT_REQUIRE(call, !prt_elements(call, i) || prt_elements(call, i) == prt_row_length(call),
                "a scale and a bias as long as a row");
  }
  return PACKRT_OK;
}

static packrt_status run_layer_norm_f32(packrt_call *call) {
  const float *input = prt_data(call, LAYER_INPUT);
  const float *scale = prt_elements(call, LAYER_SCALE) ? prt_data(call, LAYER_SCALE) : NULL;
  const float *bias = prt_elements(call, LAYER_BIAS) ? prt_data(call, LAYER_BIAS) : NULL;
  float epsilon = ((const prt_normalize_attrs *)prt_data(call, LAYER_ATTRS))->epsilon;
  float *output = prt_data(call, LAYER_OUTPUT);
  int32_t length = prt_row_length(call);
  for (int32_t left = prt_elements(call, LAYER_INPUT); left;
       left -= length, input += length, output += length) {
    float mean = row_sum(input, length, 0, false) / (float)length;
    float factor = 1 / prt_sqrt(row_sum(input, length, mean, true) / (float)length + epsilon);
    for (int32_t i = 0; i < length; i++) {
      float x = (input[i] - mean) * factor;
      x = scale ? x * scale[i] : x;
      output[i] = bias ? x + bias[i] : x;
    }
  }
  return PACKRT_OK;
}
PRT_DEFINE_WIDE_KERNEL(layer_norm_f32)

// (input, attributes, output)
packrt_status packrt_prepare_l2_normalize_f32(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_FLOAT32, PRT_ATTRS, PRT_FLOAT32);
  PACKRT_TRY(prt_check_rows(call, types));
  PRT_REQUIRE(call, PRT_HOLDS(call, 1, prt_normalize_attrs), "its attributes");
  return PACKRT_OK;
}

packrt_status packrt_op_l2_normalize_f32(packrt_call *call) {
  const float *input = prt_data(call, 0);
  float epsilon = ((const prt_normalize_attrs *)prt_data(call, 1))->epsilon;
  float *output = prt_data(call, 2);
  int32_t length = prt_row_length(call);
  for (int32_t left = prt_elements(call, 0); left;
       left -= length, input += length, output += length) {
    float norm = prt_sqrt(row_sum(input, length, 0, true));
    norm = norm < epsilon ? epsilon : norm;
    for (int32_t i = 0; i < length; i++) output[i] = input[i] / norm;
  }
  return PACKRT_OK;
}

// (input, its zero point, output)
packrt_status packrt_prepare_l2_normalize_s8(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_INT8, PRT_INT8, PRT_INT8);
  PACKRT_TRY(prt_check_rows(call, types));
  PRT_REQUIRE(call, prt_elements(call, 1) == 1, "a zero point");
  return PACKRT_OK;
}

// 1 / sqrt(square), rounded as in TFLite Micro. The square is brought between 1/4 and 1 by powers
// of four, and five steps of Newton's method follow, on numbers with 28 fractional bits.
static prt_scale inverse_root(uint64_t square) {
  if (square <= 1) return (prt_scale){INT32_MAX, 0};
  const int32_t one = 1 << 28;
  const int32_t root_of_half = 1518500250;
  int32_t shift = -11;
  for (; square >= 1U << 29; square /= 4) shift--;
  for (; square < 1U << 27; square *= 4) shift++;
  int32_t half = prt_rounding_shift((int32_t)(square / 2), 1);
  int32_t root = one;
  for (int step = 0; step < 5; step++) {
    int32_t cube = prt_saturating_shift(prt_high_product(prt_high_product(root, root), root), 6);
    root = prt_saturating_shift(
        prt_high_product(one + one / 2, root) - prt_high_product(half, cube), 3);
  }
  root = prt_high_product(root, root_of_half);
  return (prt_scale){prt_saturating_shift(root, prt_max(shift, 0)), prt_min(shift, 0)};
}

// The output is in steps of 1/128.
packrt_status packrt_op_l2_normalize_s8(packrt_call *call) {
  const int8_t *input = prt_data(call, 0);
  const int8_t zero_point = *(const int8_t *)prt_data(call, 1);
  int8_t *output = prt_data(call, 2);
  const prt_range_s8 range = {0, INT8_MIN, INT8_MAX};
  int32_t length = prt_row_length(call);
  for (int32_t left = prt_elements(call, 0); left;
       left -= length, input += length, output += length) {
    uint64_t square = 0;
    for (int32_t i = 0; i < length; i++)
      square += (uint32_t)((input[i] - zero_point) * (input[i] - zero_point));
    prt_scale scale = inverse_root(square);
    scale.shift += 7;
    for (int32_t i = 0; i < length; i++)
      output[i] = (int8_t)prt_finish_s8(prt_rescale(input[i] - zero_point, scale), range);
  }
  return PACKRT_OK;
}
