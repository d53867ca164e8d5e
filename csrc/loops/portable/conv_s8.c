// A plain int8 convolution as a matrix product, four pixels by two channels at a time.
#include "../columns.h"
#include "../lead.h"
#include "narrow.h"
#include "portable.h"

enum { PIXELS = PRT_PIXELS_AT_ONCE, MOST_BIASES = PRT_UNFOLDED_CHANNELS };

// Some output channels of four pixels, which may repeat.
typedef struct strip {
  const int8_t *columns[PIXELS];
  int8_t *outputs[PIXELS];
  const int8_t *weights;
  const int32_t *bias;  // folded
  const prt_scale *scales;
  int32_t scale_step;
  int32_t zero_point;
  int32_t channels;
  int32_t length;
} strip;

PRT_ALWAYS_INLINE void store(const strip *s, int32_t channel, const uint32_t sums[PIXELS]) {
  const prt_scale *at = s->scales + channel * s->scale_step;
  const prt_scale scale = *at;
  const int32_t zero_point = s->zero_point;
  if (prt_is_usual(scale)) {
#pragma GCC unroll 4
    for (int i = 0; i < PIXELS; i++)
      s->outputs[i][channel] =
          prt_narrow_usual((int32_t)sums[i], prt_factor_of(scale), prt_nudge_of(zero_point));
  } else {
#pragma GCC unroll 4
    for (int i = 0; i < PIXELS; i++)
      s->outputs[i][channel] = prt_narrow_any((int32_t)sums[i], at, zero_point);
  }
}

// `shares` is NULL, or has what the weights' zero point adds to each pixel's sums.
PRT_ALWAYS_INLINE void multiply_with(const strip *s, const uint32_t *shares) {
  for (int32_t first = 0; first < s->channels; first += 2) {
    const int32_t second = prt_min(first + 1, s->channels - 1);
    const int8_t *v = s->weights + first * s->length;
    const int8_t *w = s->weights + second * s->length;
    const int8_t *x0 = s->columns[0];
    const int8_t *x1 = s->columns[1];
    const int8_t *x2 = s->columns[2];
    const int8_t *x3 = s->columns[3];
    const uint32_t v_bias = (uint32_t)s->bias[first];
    const uint32_t w_bias = (uint32_t)s->bias[second];
    uint32_t a[PIXELS] = {v_bias, v_bias, v_bias, v_bias};
    uint32_t b[PIXELS] = {w_bias, w_bias, w_bias, w_bias};
#define STEP(i)                       \
  {                                   \
    a[0] += (uint32_t)(x0[i] * v[i]); \
    b[0] += (uint32_t)(x0[i] * w[i]); \
    PRT_SETTLE(a[0], b[0]);           \
    a[1] += (uint32_t)(x1[i] * v[i]); \
    b[1] += (uint32_t)(x1[i] * w[i]); \
    PRT_SETTLE(a[1], b[1]);           \
    a[2] += (uint32_t)(x2[i] * v[i]); \
    b[2] += (uint32_t)(x2[i] * w[i]); \
    PRT_SETTLE(a[2], b[2]);           \
    a[3] += (uint32_t)(x3[i] * v[i]); \
    b[3] += (uint32_t)(x3[i] * w[i]); \
    PRT_SETTLE(a[3], b[3]);           \
  }
    const ptrdiff_t rest = PRT_UNROLLS ? s->length & 7 : s->length;
    for (const int8_t *end = v + (s->length - rest); v != end;
         v += 8, w += 8, x0 += 8, x1 += 8, x2 += 8, x3 += 8) {
      STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7)
    }
    for (ptrdiff_t i = 0; i < rest; i++) STEP(i)
    if (shares) {
#pragma GCC unroll 4
      for (int i = 0; i < PIXELS; i++) {
        a[i] += shares[i];
        b[i] += shares[i];
      }
    }
    store(s, first, a);
    store(s, second, b);
  }
}

PRT_NEVER_INLINE void multiply(const strip *s) { multiply_with(s, NULL); }

PRT_NEVER_INLINE void multiply_asymmetric(const prt_conv *conv, const strip *s) {
  uint32_t shares[PIXELS];
  for (int i = 0; i < PIXELS; i++)
    shares[i] = (uint32_t)prt_share_of_column(conv, s->columns[i], s->length);
  multiply_with(s, shares);
}

PRT_ALWAYS_INLINE void run_channels(const prt_conv *conv, strip *s, int8_t *output, int8_t *scratch,
                                    bool asymmetric) {
  const int32_t pixels = prt_output_pixels(conv);
  const bool gathers = !prt_is_matrix_product(conv);
  prt_cursor at = {0};
  for (int32_t first = 0, count; first < pixels; first += count) {
    count = prt_min(PIXELS, pixels - first);
    for (int32_t i = 0; i < PIXELS; i++) {
      int32_t own = prt_min(i, count - 1);
      if (gathers && own == i) prt_gather_column(conv, &at, scratch + i * s->length);
      s->columns[i] = gathers ? scratch + own * s->length
                              : (const int8_t *)conv->input + (first + own) * s->length;
      s->outputs[i] = output + (first + own) * conv->output_channels;
    }
    if (asymmetric) {
      multiply_asymmetric(conv, s);
    } else {
      multiply(s);
    }
  }
}

bool prt_takes_asymmetric_columns(const prt_conv *conv, bool has_scratch) {
  return conv->kind == PRT_CONV_PLAIN && conv->groups == 1 && conv->scales &&
         prt_output_pixels(conv) > 2 && (has_scratch || prt_is_matrix_product(conv));
}

bool prt_takes_columns(const prt_conv *conv, bool has_scratch) {
  return !conv->weight_zero_point && prt_takes_asymmetric_columns(conv, has_scratch);
}

PRT_ALWAYS_INLINE void run(const prt_conv *conv, void *scratch, bool asymmetric) {
  const int32_t *bias = conv->bias;
  int32_t folded[MOST_BIASES];
  strip s = {.scale_step = conv->scale_step,
             .zero_point = conv->range.zero_point,
             .length = prt_column_length(conv)};
  for (int32_t first = 0; first < conv->output_channels; first += s.channels) {
    s.channels =
        conv->folded ? conv->output_channels : prt_min(MOST_BIASES, conv->output_channels - first);
    s.weights = (const int8_t *)conv->weights + first * s.length;
    s.scales = conv->scales + first * conv->scale_step;
    s.bias = conv->folded ? bias : folded;
    for (int32_t i = 0; !conv->folded && i < s.channels; i++) {
      folded[i] = prt_add_weights(bias ? bias[first + i] : 0, -conv->input_zero_point,
                                  s.weights + i * s.length, s.length, 1);
    }
    run_channels(conv, &s, (int8_t *)conv->output + first, scratch, asymmetric);
  }
  prt_apply_bounds(conv->output, prt_output_pixels(conv) * conv->output_channels, &conv->range);
}

void prt_conv_s8_portable(const prt_conv *conv, void *scratch) { run(conv, scratch, false); }

void prt_conv_s8_asymmetric_portable(const prt_conv *conv, void *scratch) {
  run(conv, scratch, true);
}
