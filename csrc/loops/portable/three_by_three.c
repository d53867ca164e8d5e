#include "three_by_three.h"

#include "narrow.h"
#include "portable.h"

static bool has_three_taps(const prt_axis *axis) {
  return axis->taps == 3 && axis->stride <= 2 && axis->dilation == 1 && axis->input >= 3;
}

bool prt_takes_depthwise_3x3(const prt_conv *conv, bool has_scratch) {
  (void)has_scratch;
  return conv->scales && conv->output_channels == conv->groups && conv->groups >= 4 &&
         has_three_taps(&conv->y) && has_three_taps(&conv->x) && (uint32_t)conv->x.padding <= 1 &&
         prt_last_column(&conv->x) <= conv->x.input;
}

PRT_SELDOM void prt_depthwise_3x3_slowly(const prt_conv *conv, int32_t channel, int32_t bias) {
  const int32_t channels = conv->output_channels;
  const int8_t *input = (const int8_t *)conv->input + channel;
  const int8_t *weights = (const int8_t *)conv->weights + channel;
  int8_t *output = (int8_t *)conv->output + channel;
  for (int32_t row = 0; row < conv->batches * conv->y.output; row++) {
    const int32_t top = row % conv->y.output * conv->y.stride - conv->y.padding;
    for (int32_t column = 0; column < conv->x.output; column++) {
      int32_t sum = bias;
      for (int32_t tap = 0; tap < 9; tap++) {
        const int32_t y = top + tap / 3;
        const int32_t x = column * conv->x.stride - conv->x.padding + tap % 3;
        if ((uint32_t)y >= (uint32_t)conv->y.input || (uint32_t)x >= (uint32_t)conv->x.input)
          continue;
        const int32_t at = (row / conv->y.output * conv->y.input + y) * conv->x.input + x;
        sum = prt_wrapping_add(sum, (input[at * channels] - conv->input_zero_point) *
                                        (weights[tap * channels] - conv->weight_zero_point));
      }
      output[(row * conv->x.output + column) * channels] =
          prt_narrow_any(sum, conv->scales + channel * conv->scale_step, conv->range.zero_point);
    }
  }
}
