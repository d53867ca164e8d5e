// Matrix products with one side too small for conv_s8.c: one pixel, or under four channels.
#include "mve.h"

#if PRT_HAS_MVE
#include "dot_rows.h"
#include "gather.h"
#include "rescale.h"

enum { MOST_DENSE_SUMS = 128 };

bool prt_mve_takes_dense(const prt_conv *conv, bool has_scratch) {
  return prt_output_pixels(conv) == 1 && prt_mve_has_columns(conv, has_scratch);
}

static const int8_t *only_column(const prt_conv *conv, int8_t *scratch) {
  if (prt_is_matrix_product(conv)) return conv->input;
  prt_mve_gatherer gatherer;
  prt_mve_start_gathering(&gatherer, conv);
  return prt_mve_next_column(&gatherer, scratch, 0);
}

void prt_mve_dense_s8(const prt_conv *conv, void *scratch) {
  const int32_t length = prt_column_length(conv);
  const int8_t *column = only_column(conv, scratch);
  const int32_t share = conv->weight_zero_point ? prt_mve_share_of(conv, column, length) : 0;
  int32_t sums[MOST_DENSE_SUMS];
  for (int32_t first = 0; first < conv->output_channels; first += MOST_DENSE_SUMS) {
    const int32_t count = prt_min(conv->output_channels - first, MOST_DENSE_SUMS);
    const prt_mve_matrix weights = {(const int8_t *)conv->weights + first * length, count, length};
    const int32_t *starts = conv->bias ? (const int32_t *)conv->bias + first : NULL;
    if (!conv->folded) {
      prt_mve_add_row_totals(&weights, -conv->input_zero_point, starts, sums);
      for (int32_t i = 0; share && i < count; i++) sums[i] = prt_wrapping_add(sums[i], share);
      starts = sums;
    }
    prt_mve_dot_rows(&weights, column, starts, sums);
    prt_mve_store(&(prt_mve_outputs){sums, count, conv->scales + first * conv->scale_step,
                                     conv->scale_step, &conv->range, (int8_t *)conv->output + first,
                                     1});
  }
}

bool prt_mve_takes_few_channels(const prt_conv *conv, bool has_scratch) {
  return conv->output_channels < PRT_LANES && prt_mve_has_columns(conv, has_scratch);
}

// Returns `count` consecutive columns, in the scratch.
static const int8_t *gather_in_scratch(prt_mve_gatherer *gatherer, int32_t count, int8_t *scratch) {
  const int32_t length = prt_column_length(gatherer->conv);
  gatherer->unbroken = false;
  for (int32_t i = 0; i < count; i++) prt_mve_next_column(gatherer, scratch, i * length);
  return scratch;
}

// The columns take the place of the matrix, and each channel's weights that of the vector. All sums
// of a batch of pixels come before its outputs, which may run into the input.
void prt_mve_few_channels_s8(const prt_conv *conv, void *scratch) {
  const int32_t channels = conv->output_channels;
  const int32_t length = prt_column_length(conv);
  const int32_t pixels = prt_output_pixels(conv);
  const bool direct = prt_is_matrix_product(conv);
  const int32_t most = direct ? MOST_DENSE_SUMS / channels / PRT_LANES * PRT_LANES : PRT_LANES;
  int32_t sums[MOST_DENSE_SUMS];
  int32_t biases[PRT_LANES];
  prt_mve_add_row_totals(&(prt_mve_matrix){conv->weights, channels, length},
                         conv->folded ? 0 : -conv->input_zero_point, conv->bias, biases);
  prt_mve_gatherer gatherer;
  prt_mve_start_gathering(&gatherer, conv);
  for (int32_t done = 0, count; done < pixels; done += count) {
    count = prt_min(pixels - done, most);
    const prt_mve_matrix columns = {direct ? (const int8_t *)conv->input + done * length
                                           : gather_in_scratch(&gatherer, count, scratch),
                                    count, length};
    for (int32_t channel = 0; channel < channels; channel++) {
      int32_t *own = sums + channel * most;
      for (int32_t i = 0; i < count; i += PRT_LANES)
        vstrwq_s32(own + i, vdupq_n_s32(biases[channel]));
      for (int32_t i = 0; conv->weight_zero_point && i < count; i++)
        own[i] =
            prt_wrapping_add(own[i], prt_mve_share_of(conv, columns.values + i * length, length));
      prt_mve_dot_rows(&columns, (const int8_t *)conv->weights + channel * length, own, own);
    }
    for (int32_t channel = 0; channel < channels; channel++) {
      prt_mve_store(&(prt_mve_outputs){
          sums + channel * most, count, conv->scales + channel * conv->scale_step, 0, &conv->range,
          (int8_t *)conv->output + done * channels + channel, channels});
    }
  }
}

#endif
