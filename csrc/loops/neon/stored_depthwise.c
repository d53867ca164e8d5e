// Depthwise convolutions on stored weights, for firmware that has no heap to pack them in. They
// take a pixel at a time, in groups of channels. The last group may overlap the one before it.
#include "neon.h"

#if PRT_HAS_NEON
#include "../portable/direct.h"
#include "rescale.h"

enum { BYTE_GROUP = 8, FLOAT_GROUP = 4 };

// `halves` groups of eight channels, from `first` on.
PRT_NEON_INLINE void run_byte_groups(const prt_conv *conv, const prt_window *window,
                                     ptrdiff_t first, int halves, uint8_t *output) {
  const int8x8_t input_zero_point = vdup_n_s8((int8_t)conv->input_zero_point);
  const int8x8_t weight_zero_point = vdup_n_s8((int8_t)conv->weight_zero_point);
  int32x4_t sums[4];
  PRT_UNROLL
  for (int v = 0; v < 2 * halves; v++)
    sums[v] = conv->bias ? vld1q_s32((const int32_t *)conv->bias + first + 4 * v) : vdupq_n_s32(0);
  for (ptrdiff_t row = 0; row < window->rows; row++) {
    ptrdiff_t x = window->input + row * window->input_row_step + first;
    ptrdiff_t w = window->weights + row * window->weights_row_step + first;
    for (int32_t left = window->columns; left;
         left--, x += window->input_step, w += window->weights_step) {
      PRT_UNROLL
      for (int half = 0; half < halves; half++) {
        const int16x8_t values = vsubl_s8(
            vld1_s8((const int8_t *)conv->input + x + BYTE_GROUP * half), input_zero_point);
        const int16x8_t factors = vsubl_s8(
            vld1_s8((const int8_t *)conv->weights + w + BYTE_GROUP * half), weight_zero_point);
        sums[2 * half] = vmlal_s16(sums[2 * half], vget_low_s16(values), vget_low_s16(factors));
        sums[2 * half + 1] = vmlal_high_s16(sums[2 * half + 1], values, factors);
      }
    }
  }
  PRT_UNROLL
  for (int v = 0; v < 2 * halves; v++) {
    const prt_rescaler rescaler = conv->scale_step ? prt_load_scales(conv->scales + first + 4 * v)
                                                   : prt_spread_scale(*conv->scales);
    sums[v] = prt_rescale4(sums[v], &rescaler, false);
  }
  const prt_range_vectors range = prt_spread_range(conv->range);
  prt_store_s8(output + first, sums, 2 * halves, BYTE_GROUP * halves, &range);
}

static void run_byte_pixel(const prt_conv *conv, const prt_window *window, ptrdiff_t at) {
  const int32_t channels = conv->output_channels;
  uint8_t *output = (uint8_t *)conv->output + at;
  int32_t first = 0;
  for (; first <= channels - 2 * BYTE_GROUP; first += 2 * BYTE_GROUP)
    run_byte_groups(conv, window, first, 2, output);
  for (; first < channels; first += BYTE_GROUP)
    run_byte_groups(conv, window, prt_min(first, channels - BYTE_GROUP), 1, output);
}

PRT_NEON_INLINE void run_float_groups(const prt_conv *conv, const prt_window *window,
                                      ptrdiff_t first, int vectors, float *output) {
  float32x4_t sums[4];
  PRT_UNROLL
  for (int v = 0; v < vectors; v++) sums[v] = vdupq_n_f32(0);
  for (ptrdiff_t row = 0; row < window->rows; row++) {
    ptrdiff_t x = window->input + row * window->input_row_step + first;
    ptrdiff_t w = window->weights + row * window->weights_row_step + first;
    for (int32_t left = window->columns; left;
         left--, x += window->input_step, w += window->weights_step) {
      PRT_UNROLL
      for (int v = 0; v < vectors; v++) {
        sums[v] = vfmaq_f32(sums[v], vld1q_f32((const float *)conv->input + x + FLOAT_GROUP * v),
                            vld1q_f32((const float *)conv->weights + w + FLOAT_GROUP * v));
      }
    }
  }
  PRT_UNROLL
  for (int v = 0; v < vectors; v++)
    prt_finish_four_floats(conv, sums[v], first + FLOAT_GROUP * v, output);
}

static void run_float_depthwise_pixel(const prt_conv *conv, const prt_window *window,
                                      ptrdiff_t at) {
  const int32_t channels = conv->output_channels;
  float *output = (float *)conv->output + at;
  int32_t first = 0;
  for (; first <= channels - 4 * FLOAT_GROUP; first += 4 * FLOAT_GROUP)
    run_float_groups(conv, window, first, 4, output);
  for (; first < channels; first += FLOAT_GROUP)
    run_float_groups(conv, window, prt_min(first, channels - FLOAT_GROUP), 1, output);
}

bool prt_neon_takes_stored_depthwise(const prt_conv *conv, bool has_scratch) {
  (void)has_scratch;
  return conv->output_channels == conv->input_channels &&
         conv->output_channels >= (conv->quantized ? BYTE_GROUP : FLOAT_GROUP) &&
         (!conv->quantized || (conv->scales && !conv->folded));
}

void prt_neon_stored_depthwise(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_for_each_window(conv, conv->quantized ? run_byte_pixel : run_float_depthwise_pixel);
}

#endif
