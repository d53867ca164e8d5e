// Bilinear resizing: (input, rows, columns, output). The host works out where each output row and
// column samples.
#include "../loops/wide.h"
#include "args.h"

enum { INPUT, ROWS, COLUMNS, OUTPUT };
enum { ONE = 1 << 10 };

static bool valid_samples(const packrt_call *call, int32_t index, bool fixed_point) {
  const prt_resize_sample *samples = prt_data(call, index);
  uint32_t size = (uint32_t)prt_dim(call, INPUT, index);
  if (!prt_is_product(prt_elements(call, index), prt_dim(call, OUTPUT, index), 3, 1)) return false;
  for (const prt_resize_sample *s = samples; s < samples + prt_dim(call, OUTPUT, index); s++) {
    if ((uint32_t)s->before >= size || (uint32_t)s->after >= size) return false;
    if (fixed_point && (s->weight < -ONE / 2 || s->weight > ONE)) return false;
  }
  return true;
}

static packrt_status prepare(const packrt_call *call, prt_types type, bool fixed_point) {
  const prt_types types[] = {type, PRT_ATTRS, PRT_ATTRS, type, PRT_END};
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(call,
              prt_arg(call, INPUT)->rank == 4 && prt_arg(call, OUTPUT)->rank == 4 &&
                  prt_dim(call, INPUT, 0) == prt_dim(call, OUTPUT, 0) &&
                  prt_dim(call, INPUT, 3) == prt_dim(call, OUTPUT, 3),
              "images with the same batch and channels");
  PRT_REQUIRE(call,
              valid_samples(call, ROWS, fixed_point) && valid_samples(call, COLUMNS, fixed_point),
              "samples inside the image");
  return PACKRT_OK;
}

static packrt_status run(const packrt_call *call,
                         void (*loop)(const void *, void *, const prt_blend *)) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  const prt_resize_sample *rows = prt_data(call, ROWS);
  const prt_resize_sample *columns = prt_data(call, COLUMNS);
  prt_blend b = {.channels = prt_dim(call, INPUT, 3)};
  for (int32_t batch = 0; batch < prt_dim(call, INPUT, 0); batch++) {
    for (const prt_resize_sample *y = rows; y < rows + prt_dim(call, OUTPUT, 1); y++) {
      for (const prt_resize_sample *x = columns; x < columns + prt_dim(call, OUTPUT, 2);
           x++, b.output += b.channels) {
        for (int i = 0; i < 4; i++) {
          int32_t row = batch * prt_dim(call, INPUT, 1) + (i & 2 ? y->after : y->before);
          b.corners[i] =
              (row * prt_dim(call, INPUT, 2) + (i & 1 ? x->after : x->before)) * b.channels;
        }
        b.weights[0] = y->weight;
        b.weights[1] = x->weight;
        loop(prt_data(call, INPUT), prt_data(call, OUTPUT), &b);
      }
    }
  }
  return PACKRT_OK;
}

static void blend_s8(const void *input, void *output, const prt_blend *b) {
  int32_t y = b->weights[0];
  int32_t x = b->weights[1];
  for (int32_t i = 0; i < b->channels; i++) {
    const int8_t *at = (const int8_t *)input + i;
    int32_t sum = (at[b->corners[0]] * (ONE - x) + at[b->corners[1]] * x) * (ONE - y) +
                  (at[b->corners[2]] * (ONE - x) + at[b->corners[3]] * x) * y;
    ((int8_t *)output)[b->output + i] = (int8_t)prt_rounding_shift(sum, 20);
  }
}

static void blend_f32(const void *input, void *output, const prt_blend *b) {
  float weights[2];
  memcpy(weights, b->weights, sizeof weights);
  float y = weights[0];
  float x = weights[1];
  for (int32_t i = 0; i < b->channels; i++) {
    const float *at = (const float *)input + i;
    ((float *)output)[b->output + i] =
        (at[b->corners[0]] * (1 - x) + at[b->corners[1]] * x) * (1 - y) +
        (at[b->corners[2]] * (1 - x) + at[b->corners[3]] * x) * y;
  }
}

packrt_status packrt_prepare_resize_bilinear_s8(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_INT8, true);
}

packrt_status packrt_op_resize_bilinear_s8(packrt_call *call) {
#if PRT_HAS_AVX2
  if (prt_cpu_has_avx2() && prt_dim(call, INPUT, 3) >= 8) return run(call, prt_avx2_blend_s8);
#endif
  return run(call, blend_s8);
}

packrt_status packrt_prepare_resize_bilinear_f32(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_FLOAT32, false);
}

static packrt_status run_resize_bilinear_f32(packrt_call *call) { return run(call, blend_f32); }
PRT_DEFINE_WIDE_KERNEL(resize_bilinear_f32)

static void blend_s16(const void *input, void *output, const prt_blend *b) {
  const int64_t half = ONE * ONE / 2;
  int32_t y = b->weights[0];
  int32_t x = b->weights[1];
  for (int32_t i = 0; i < b->channels; i++) {
    const int16_t *at = (const int16_t *)input + i;
    int64_t sum = (int64_t)(at[b->corners[0]] * (ONE - x) + at[b->corners[1]] * x) * (ONE - y) +
                  (int64_t)(at[b->corners[2]] * (ONE - x) + at[b->corners[3]] * x) * y;
    ((int16_t *)output)[b->output + i] = (int16_t)((sum + half - (sum < 0)) >> 20);
  }
}

packrt_status packrt_prepare_resize_bilinear_s16(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_INT16, true);
}

packrt_status packrt_op_resize_bilinear_s16(packrt_call *call) { return run(call, blend_s16); }

// For int8 values that stand for uint8 ones. The order of the operations fixes how ties round.
static void blend_s8_in_floats(const void *input, void *output, const prt_blend *b) {
  float weights[2];
  memcpy(weights, b->weights, sizeof weights);
  const float y = weights[0];
  const float x = weights[1];
  const int8_t *corners[4];
  for (int i = 0; i < 4; i++) corners[i] = (const int8_t *)input + b->corners[i];
  int8_t *restrict results = (int8_t *)output + b->output;
  for (int32_t i = 0, channels = b->channels; i < channels; i++) {
    float sum = (float)(corners[0][i] - INT8_MIN) * (1 - y) * (1 - x);
    sum += (float)(corners[2][i] - INT8_MIN) * y * (1 - x);
    sum += (float)(corners[1][i] - INT8_MIN) * (1 - y) * x;
    sum += (float)(corners[3][i] - INT8_MIN) * y * x;
    results[i] = (int8_t)((int32_t)(sum + 0.5F) + INT8_MIN);
  }
}

static bool has_small_weights(const packrt_call *call, int32_t index) {
  const prt_resize_sample *samples = prt_data(call, index);
  for (int32_t i = 0; i < prt_dim(call, OUTPUT, index); i++) {
    float weight;
    memcpy(&weight, &samples[i].weight, sizeof weight);
    if (!(weight >= -1 && weight <= 1)) return false;
  }
  return true;
}

packrt_status packrt_prepare_resize_bilinear_s8_in_floats(const packrt_call *call,
                                                          packrt_needs *needs) {
  (void)needs;
  PACKRT_TRY(prepare(call, PRT_INT8, false));
  PRT_REQUIRE(call, has_small_weights(call, ROWS) && has_small_weights(call, COLUMNS),
              "weights from -1 to 1");
  return PACKRT_OK;
}

packrt_status packrt_op_resize_bilinear_s8_in_floats(packrt_call *call) {
#if PRT_HAS_AVX2
  if (prt_cpu_has_avx2() && prt_dim(call, INPUT, 3) >= 8)
    return run(call, prt_avx2_blend_s8_in_floats);
#endif
  return run(call, blend_s8_in_floats);
}
