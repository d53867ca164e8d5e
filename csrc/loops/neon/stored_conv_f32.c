// float32 convolutions on stored weights, for firmware that has no heap to pack them in. They take
// a pixel at a time, and eight or four output channels. The last four may overlap those before
// them.
#include "neon.h"

#if PRT_HAS_NEON
#include "../columns.h"
#include "../portable/direct.h"
#include "vectors.h"

enum { FLOAT_QUAD = 4 };

// Adds an unbroken run of `count` products to the lanes of each sum.
PRT_NEON_INLINE void add_float_run(float32x4_t *sums, int channels, const float *x, const float *w,
                                   ptrdiff_t apart, ptrdiff_t count) {
  for (ptrdiff_t at = 0; at <= count - FLOAT_QUAD; at += FLOAT_QUAD) {
    const float32x4_t values = vld1q_f32(x + at);
    PRT_UNROLL
    for (int i = 0; i < channels; i++)
      sums[i] = vfmaq_f32(sums[i], values, vld1q_f32(w + i * apart + at));
  }
  for (ptrdiff_t at = count & ~(FLOAT_QUAD - 1); at < count; at++) {
    const float32x4_t values = vld1q_lane_f32(x + at, vdupq_n_f32(0), 0);
    PRT_UNROLL
    for (int i = 0; i < channels; i++)
      sums[i] = vfmaq_f32(sums[i], values, vld1q_lane_f32(w + i * apart + at, vdupq_n_f32(0), 0));
  }
}

PRT_NEON_INLINE void run_float_quads(const prt_conv *conv, const prt_window *window,
                                     ptrdiff_t first, int quads, float *output) {
  const ptrdiff_t depth = conv->input_channels;
  const ptrdiff_t length = prt_column_length(conv);
  const bool unbroken = window->input_step == depth && window->weights_step == depth;
  const ptrdiff_t run = unbroken ? window->columns : 1;
  const float *input = (const float *)conv->input + window->input;
  const float *weights = (const float *)conv->weights + window->weights + first * length;
  float32x4_t sums[2 * FLOAT_QUAD];
  PRT_UNROLL
  for (int i = 0; i < quads * FLOAT_QUAD; i++) sums[i] = vdupq_n_f32(0);
  for (ptrdiff_t row = 0; row < window->rows; row++) {
    for (ptrdiff_t tap = 0; tap < window->columns; tap += run) {
      add_float_run(sums, quads * FLOAT_QUAD,
                    input + (row * window->input_row_step + tap * window->input_step),
                    weights + (row * window->weights_row_step + tap * window->weights_step), length,
                    run * depth);
    }
  }
  PRT_UNROLL
  for (int quad = 0; quad < quads; quad++) {
    const float32x4_t *four = sums + quad * FLOAT_QUAD;
    const float32x4_t totals =
        vpaddq_f32(vpaddq_f32(four[0], four[1]), vpaddq_f32(four[2], four[3]));
    prt_finish_four_floats(conv, totals, first + quad * FLOAT_QUAD, output);
  }
}

static void run_stored_float_pixel(const prt_conv *conv, const prt_window *window, ptrdiff_t at) {
  const int32_t channels = conv->output_channels;
  float *output = (float *)conv->output + at;
  int32_t first = 0;
  for (; first <= channels - 2 * FLOAT_QUAD; first += 2 * FLOAT_QUAD)
    run_float_quads(conv, window, first, 2, output);
  for (; first < channels; first += FLOAT_QUAD)
    run_float_quads(conv, window, prt_min(first, channels - FLOAT_QUAD), 1, output);
}

void prt_neon_stored_conv_f32(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_for_each_window(conv, run_stored_float_pixel);
}

#endif
