// Bilinear resizing: (input, rows, columns, output). The host works out where each output row and
// column samples.
#include "args.h"

enum { INPUT, ROWS, COLUMNS, OUTPUT };
enum { ONE = 1 << 10 };

static bool valid_samples(const packrt_call *call, int32_t index, bool quantized) {
  const prt_resize_sample *samples = prt_data(call, index);
  uint32_t size = (uint32_t)prt_dim(call, INPUT, index);
  if (!prt_is_product(prt_elements(call, index), prt_dim(call, OUTPUT, index), 3, 1)) return false;
  for (const prt_resize_sample *s = samples; s < samples + prt_dim(call, OUTPUT, index); s++) {
    if ((uint32_t)s->before >= size || (uint32_t)s->after >= size) return false;
    if (quantized && (s->weight < -ONE / 2 || s->weight > ONE)) return false;
  }
  return true;
}

static packrt_status prepare(const packrt_call *call, bool quantized) {
  const prt_types type = quantized ? PRT_INT8 : PRT_FLOAT32;
  const prt_types types[] = {type, PRT_ATTRS, PRT_ATTRS, type, PRT_END};
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(call,
              prt_arg(call, INPUT)->rank == 4 && prt_arg(call, OUTPUT)->rank == 4 &&
                  prt_dim(call, INPUT, 0) == prt_dim(call, OUTPUT, 0) &&
                  prt_dim(call, INPUT, 3) == prt_dim(call, OUTPUT, 3),
              "images with the same batch and channels");
  PRT_REQUIRE(call, valid_samples(call, ROWS, quantized) && valid_samples(call, COLUMNS, quantized),
              "samples inside the image");
  return PACKRT_OK;
}

// One output pixel, and the four around it: above left and right, then below.
typedef struct blend {
  int32_t corners[4];
  int32_t output;
  int32_t channels;
  int32_t weights[2];
} blend;

static packrt_status run(const packrt_call *call,
                         void (*loop)(const void *, void *, const blend *)) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  const prt_resize_sample *rows = prt_data(call, ROWS);
  const prt_resize_sample *columns = prt_data(call, COLUMNS);
  blend b = {.channels = prt_dim(call, INPUT, 3)};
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

static void blend_s8(const void *input, void *output, const blend *b) {
  int32_t y = b->weights[0];
  int32_t x = b->weights[1];
  for (int32_t i = 0; i < b->channels; i++) {
    const int8_t *at = (const int8_t *)input + i;
    int32_t sum = (at[b->corners[0]] * (ONE - x) + at[b->corners[1]] * x) * (ONE - y) +
                  (at[b->corners[2]] * (ONE - x) + at[b->corners[3]] * x) * y;
    ((int8_t *)output)[b->output + i] = (int8_t)prt_rounding_shift(sum, 20);
  }
}

static void blend_f32(const void *input, void *output, const blend *b) {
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
  return prepare(call, true);
}

packrt_status packrt_op_resize_bilinear_s8(packrt_call *call) { return run(call, blend_s8); }

packrt_status packrt_prepare_resize_bilinear_f32(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, false);
}

packrt_status packrt_op_resize_bilinear_f32(packrt_call *call) { return run(call, blend_f32); }
