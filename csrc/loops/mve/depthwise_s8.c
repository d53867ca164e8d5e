// Depthwise convolutions, four channels at a time. The last four may overlap those before them.
#include "mve.h"

#if PRT_HAS_MVE
#include "../columns.h"
#include "rescale.h"

enum { MOST_PIXELS = 32, SIDE = 3 };

// Four channels on their way across the image.
typedef struct strip {
  int32x4_t bias;                  // folded
  int32x4_t weights[SIDE * SIDE];  // only for a 3x3 window
  const prt_conv *conv;
  int32_t channel;
} strip;

static bool is_3x3(const prt_conv *conv) {
  return conv->y.taps == SIDE && conv->x.taps == SIDE && conv->y.dilation == 1 &&
         conv->x.dilation == 1;
}

PRT_MVE_INLINE int32x4_t accumulate(int32x4_t sums, int32x4_t values, int32x4_t weights) {
  return vaddq_s32(sums, vmulq_s32(values, weights));
}

PRT_MVE_INLINE int32x4_t load_weights(const prt_conv *conv, const int8_t *weights) {
  return vsubq_n_s32(vldrbq_s32(weights), conv->weight_zero_point);
}

static void start_strip(strip *s, const prt_conv *conv, int32_t channel) {
  const int8_t *weights = (const int8_t *)conv->weights + channel;
  const int32_t step = conv->output_channels;
  s->conv = conv;
  s->channel = channel;
  s->bias = prt_mve_bias_of(conv, channel);
  for (int32_t tap = 0; !conv->folded && tap < conv->y.taps * conv->x.taps; tap++)
    s->bias =
        vmlaq_n_s32(s->bias, load_weights(conv, weights + tap * step), -conv->input_zero_point);
  if (!is_3x3(conv)) return;
#pragma GCC unroll 9
  for (int32_t tap = 0; tap < SIDE * SIDE; tap++)
    s->weights[tap] = load_weights(conv, weights + tap * step);
}

// This and the next sum `count` pixels of one output row.
static void sum_any(const strip *s, prt_cursor at, int32_t count, int32_t *sums) {
  const prt_conv *conv = s->conv;
  const int32_t step = conv->output_channels;
  const int32_t width = conv->x.input;
  const int8_t *input = (const int8_t *)conv->input + s->channel;
  const int8_t *weights = (const int8_t *)conv->weights + s->channel;
  for (; count; count--, at.x++, sums += PRT_LANES) {
    int32x4_t total = s->bias;
    for (int32_t row = 0, weight = 0; row < conv->y.taps; row++) {
      int32_t y = prt_source_of(&conv->y, false, at.y, row);
      int32_t line = y < 0 ? 0 : (at.batch * conv->y.input + y) * width;
      uint32_t readable = y < 0 ? 0 : (uint32_t)width;
      int32_t x = at.x * conv->x.stride - conv->x.padding;
      for (int32_t tap = 0; tap < conv->x.taps; tap++, x += conv->x.dilation, weight += step) {
        int32x4_t values = (uint32_t)x < readable ? vldrbq_s32(input + (line + x) * step)
                                                  : vdupq_n_s32(conv->input_zero_point);
        total = accumulate(total, values, vldrbq_s32(weights + weight));
      }
    }
    vstrwq_s32(sums, total);
  }
}

// Bit n of `rows` says that row n of the window is inside the image.
PRT_MVE_INLINE void sum_rows(const strip *s, prt_cursor at, int32_t count, int32_t *sums,
                             int32_t top, uint32_t rows) {
  const prt_conv *conv = s->conv;
  const int32_t step = conv->output_channels;
  const int32_t width = conv->x.input;
  const int32_t stride = conv->x.stride;
  const int32_t zero_point = conv->input_zero_point;
  const int8_t *lines[SIDE] = {NULL, NULL, NULL};
  int32x4_t bias = s->bias;
#pragma GCC unroll 3
  for (int32_t row = 0; row < SIDE; row++) {
    if (rows >> row & 1) {
      lines[row] = (const int8_t *)conv->input + s->channel +
                   (at.batch * conv->y.input + top + row) * width * step;
    } else {
      const int32x4_t *weights = s->weights + row * SIDE;
      bias =
          vmlaq_n_s32(bias, vaddq_s32(vaddq_s32(weights[0], weights[1]), weights[2]), zero_point);
    }
  }
  for (int32_t x = at.x * stride - conv->x.padding; count;
       count--, x += stride, sums += PRT_LANES) {
    int32x4_t total = bias;
    // Otherwise GCC works out nine addresses before the loop, and spills them.
    __asm__ volatile("" : "+r"(s));
#pragma GCC unroll 3
    for (int32_t tap = 0; tap < SIDE; tap++) {
      if (__builtin_expect((uint32_t)(x + tap) < (uint32_t)width, 1)) {
#pragma GCC unroll 3
        for (int32_t row = 0; row < SIDE; row++) {
          if (rows >> row & 1)
            total = accumulate(total, vldrbq_s32(lines[row] + (x + tap) * step),
                               s->weights[row * SIDE + tap]);
        }
      } else {
#pragma GCC unroll 3
        for (int32_t row = 0; row < SIDE; row++) {
          if (rows >> row & 1) total = vmlaq_n_s32(total, s->weights[row * SIDE + tap], zero_point);
        }
      }
    }
    vstrwq_s32(sums, total);
  }
}

static void sum_3x3(const strip *s, prt_cursor at, int32_t count, int32_t *sums) {
  const prt_axis *axis = &s->conv->y;
  const int32_t top = at.y * axis->stride - axis->padding;
  if (top >= 0 && top + SIDE <= axis->input) {
    sum_rows(s, at, count, sums, top, 7);
  } else if (top == -1 && axis->input >= 2) {
    sum_rows(s, at, count, sums, top, 6);
  } else if (top >= 0 && top + 2 == axis->input) {
    sum_rows(s, at, count, sums, top, 3);
  } else {
    sum_any(s, at, count, sums);
  }
}

// Whether `sum_any`, which knows no zero point of the weights, has nothing to do.
static bool needs_only_sum_rows(const prt_conv *conv) {
  const prt_axis *y = &conv->y;
  return is_3x3(conv) && y->padding <= 1 && y->input >= 2 &&
         (y->output - 1) * y->stride - y->padding + 2 <= y->input;
}

bool prt_mve_takes_asymmetric_depthwise(const prt_conv *conv, bool has_scratch) {
  prt_conv symmetric = *conv;
  symmetric.weight_zero_point = 0;
  return needs_only_sum_rows(conv) && prt_mve_takes_depthwise(&symmetric, has_scratch);
}

bool prt_mve_takes_depthwise(const prt_conv *conv, bool has_scratch) {
  (void)has_scratch;
  return conv->scales && !conv->weight_zero_point && conv->output_channels >= PRT_LANES &&
         conv->output_channels == conv->input_channels;
}

void prt_mve_depthwise_s8(const prt_conv *conv, void *scratch) {
  (void)scratch;
  const int32_t channels = conv->output_channels;
  const int32_t pixels = prt_output_pixels(conv);
  void (*const sum)(const strip *, prt_cursor, int32_t, int32_t *) =
      is_3x3(conv) ? sum_3x3 : sum_any;
  int32_t sums[MOST_PIXELS * PRT_LANES];
  strip s;
  for (int32_t left = channels; left > 0; left -= PRT_LANES) {
    start_strip(&s, conv, channels - prt_max(left, PRT_LANES));
    prt_cursor at = {0, 0, 0};
    for (int32_t done = 0, count; done < pixels; done += count) {
      count = prt_min(pixels - done, MOST_PIXELS);
      for (int32_t held = 0, run; held < count; held += run) {
        run = prt_min(count - held, conv->x.output - at.x);
        sum(&s, at, run, sums + held * PRT_LANES);
        at.x += run - 1;
        prt_advance(conv, &at);
      }
      prt_mve_store(conv, s.channel, sums, count, (int8_t *)conv->output + done * channels);
    }
  }
}

#endif
