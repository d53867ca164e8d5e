#include "lead.h"

#include "../core/bytes.h"
#include "portable/narrow.h"

// One step along an axis advances the two tensors by so many bytes.
typedef struct steps {
  size_t input;
  size_t output;
} steps;

// Adds the most that the output gains on a window's first tap along one axis, and moves on to the
// next axis out. Sizes saturate, which can only make the lead too long to use.
PRT_SELDOM static size_t add_gain(size_t lead, const prt_axis *axis, steps *step) {
  size_t stride = prt_multiply(step->input, (size_t)axis->stride);
  lead = prt_add(lead, prt_multiply(step->input, (size_t)axis->padding));
  if (step->output > stride)
    lead = prt_add(lead, prt_multiply(step->output - stride, (size_t)axis->output - 1));
  step->input = prt_multiply(step->input, (size_t)axis->input);
  step->output = prt_multiply(step->output, (size_t)axis->output);
  return lead;
}

// Without `x`, a step is a whole row.
PRT_SELDOM static size_t lead_of(const prt_axis *x, const prt_axis *y, int32_t batches, steps step,
                                 size_t pixels_at_once) {
  const prt_axis images = {batches, batches, 1, 1, 1, 0};
  size_t lead = prt_multiply(step.output, pixels_at_once);
  if (x) lead = add_gain(lead, x, &step);
  lead = add_gain(add_gain(lead, y, &step), &images, &step);
  return lead < step.output && step.input ? prt_align(lead, 4) : 0;
}

static size_t pixel_bytes(int32_t channels, int32_t width) {
  return prt_multiply((size_t)channels, (size_t)width);
}

PRT_SELDOM size_t prt_conv_lead(const prt_conv *conv, int32_t width) {
  const int32_t channels = conv->output_channels;
  const bool depthwise = conv->kind == PRT_CONV_DEPTHWISE;
  if (conv->quantized && !conv->scales) return 0;
  steps step = {pixel_bytes(conv->input_channels, width), pixel_bytes(channels, width)};
  if (conv->kind == PRT_CONV_TRANSPOSED) {
    // Each input row has a band of output rows, which takes the place of a pixel.
    const prt_axis *y = &conv->y;
    const int32_t reach = prt_max(y->taps - 1 - y->padding, 0);
    const prt_axis bands = {y->input, (y->output + y->stride - 1) / y->stride, 1, 1,
                            1,        (reach + y->stride - 1) / y->stride};
    step.input = prt_multiply(step.input, (size_t)conv->x.input);
    step.output =
        prt_multiply(prt_multiply(step.output, (size_t)conv->x.output), (size_t)y->stride);
    return lead_of(NULL, &bands, conv->batches, step, 1);
  }
  // A depthwise lead is whole pixels, and also a multiple of 4.
  if (depthwise ? channels != conv->input_channels || (width < 4 && channels % 4)
                : width == 1 && !conv->folded && channels > PRT_UNFOLDED_CHANNELS)
    return 0;
  return lead_of(&conv->x, &conv->y, conv->batches, step, depthwise ? 1 : PRT_PIXELS_AT_ONCE);
}

PRT_SELDOM size_t prt_pool_lead(const prt_pool2d *pool, int32_t width) {
  const size_t pixel = pixel_bytes(pool->channels, width);
  return lead_of(&pool->x, &pool->y, pool->batches, (steps){pixel, pixel}, 1);
}
