// float32 convolutions with compact weights. A few weights at a time are widened on the stack and
// applied to every pixel, whose sums wait in the output. So each is widened once, with no scratch.
#include "../columns.h"
#include "../compact.h"
#include "../halves.h"

enum { BLOCK = 4, RUN = 24 };

void prt_widen_weights(const prt_compact_weights *weights, ptrdiff_t first, int32_t count,
                       int32_t channel, bool depthwise, float *widened) {
  if (!weights->scales) {
    const uint16_t *halves = (const uint16_t *)weights->values + first;
    for (int32_t i = 0; i < count; i++) widened[i] = prt_float_of_half(halves[i]);
    return;
  }
  const int8_t *values = (const int8_t *)weights->values + first;
  const float *scales = weights->scales + channel * weights->scale_step;
  const int32_t step = depthwise ? weights->scale_step : 0;
  const int32_t zero_point = weights->zero_point;
  for (int32_t i = 0; i < count; i++)
    widened[i] = scales[i * step] * (float)(values[i] - zero_point);
}

void prt_widen_all_weights(const prt_conv *conv, const prt_compact_weights *weights,
                           float *widened) {
  const bool depthwise = conv->kind == PRT_CONV_DEPTHWISE;
  const int32_t rows = depthwise ? prt_column_length(conv) : conv->output_channels;
  const int32_t length = depthwise ? conv->output_channels : prt_column_length(conv);
  for (int32_t row = 0, first = 0; length && row < rows; row++, first += length)
    prt_widen_weights(weights, first, length, depthwise ? 0 : row, depthwise, widened + first);
}

// Some widened weights of one tap.
typedef struct piece {
  int32_t tap;
  int32_t first_input;  // channel
  int32_t first_output;
  int32_t outputs;
  int32_t depth;   // the inputs of each output
  int32_t copies;  // if depthwise, the outputs of each input
  float weights[BLOCK * RUN];
} piece;

static inline void add_plain(const piece *p, const float *x, float *sums) {
  const float *w = p->weights;
  if (p->outputs == 1) {
    float sum = sums[0];
    for (int32_t i = 0; i < p->depth; i++) sum += x[i] * w[i];
    sums[0] = sum;
    return;
  }
  float held[BLOCK] = {sums[0], sums[1], sums[2], sums[3]};
  for (int32_t i = 0; i < p->depth; i++) {
#pragma GCC unroll 4
    for (int j = 0; j < BLOCK; j++) held[j] += x[i] * w[j * RUN + i];
  }
#pragma GCC unroll 4
  for (int j = 0; j < BLOCK; j++) sums[j] = held[j];
}

static inline void add_depthwise(const piece *p, const float *x, float *restrict sums) {
  if (p->copies == 1) {
    for (int32_t i = 0; i < p->outputs; i++) sums[i] += x[p->first_output + i] * p->weights[i];
  } else {
    for (int32_t i = 0; i < p->outputs; i++)
      sums[i] += x[(p->first_output + i) / p->copies] * p->weights[i];
  }
}

static void add_to_every_pixel(const prt_conv *conv, const piece *p) {
  const bool transposed = conv->kind == PRT_CONV_TRANSPOSED;
  const int32_t tap_y = p->tap / conv->x.taps;
  const int32_t tap_x = p->tap % conv->x.taps;
  for (int32_t batch = 0; batch < conv->batches; batch++) {
    for (int32_t row = 0; row < conv->y.output; row++) {
      const int32_t y = prt_source_of(&conv->y, transposed, row, tap_y);
      if (y < 0) continue;
      const float *line = (const float *)conv->input + p->first_input +
                          (batch * conv->y.input + y) * conv->x.input * conv->input_channels;
      float *outputs = (float *)conv->output + p->first_output +
                       (batch * conv->y.output + row) * conv->x.output * conv->output_channels;
      for (int32_t column = 0; column < conv->x.output; column++) {
        const int32_t x = prt_source_of(&conv->x, transposed, column, tap_x);
        if (x < 0) continue;
        const float *input = line + x * conv->input_channels;
        if (p->copies) {
          add_depthwise(p, input, outputs + column * conv->output_channels);
        } else {
          add_plain(p, input, outputs + column * conv->output_channels);
        }
      }
    }
  }
}

static void add_plain_tap(const prt_conv *conv, const prt_compact_weights *weights, piece *p) {
  const int32_t depth = conv->input_channels / conv->groups;
  const int32_t channels = conv->output_channels / conv->groups;
  for (int32_t first = 0; first < conv->output_channels; first += p->outputs) {
    p->first_output = first;
    p->outputs = channels - first % channels >= BLOCK ? BLOCK : 1;
    for (int32_t done = 0; done < depth; done += p->depth) {
      p->first_input = first / channels * depth + done;
      p->depth = prt_min(depth - done, RUN);
      for (int32_t i = 0; i < p->outputs; i++) {
        const int32_t at = (first + i) * prt_column_length(conv) + p->tap * depth + done;
        prt_widen_weights(weights, at, p->depth, first + i, false, p->weights + i * RUN);
      }
      add_to_every_pixel(conv, p);
    }
  }
}

static void add_depthwise_tap(const prt_conv *conv, const prt_compact_weights *weights, piece *p) {
  const int32_t channels = conv->output_channels;
  p->copies = channels / conv->groups;
  for (int32_t first = 0; first < channels; first += p->outputs) {
    p->first_output = first;
    p->outputs = prt_min(channels - first, BLOCK * RUN);
    prt_widen_weights(weights, p->tap * channels + first, p->outputs, first, true, p->weights);
    add_to_every_pixel(conv, p);
  }
}

void prt_conv_f32_compact(const prt_conv *conv, const prt_compact_weights *weights) {
  const int32_t channels = conv->output_channels;
  const int32_t count = prt_output_pixels(conv) * channels;
  const int32_t taps = conv->input_channels ? conv->y.taps * conv->x.taps : 0;
  const float *bias = conv->bias;
  float *output = conv->output;
  for (int32_t i = 0; i < count; i++) output[i] = 0;
  piece p = {0};
  for (int32_t tap = 0; tap < taps; tap++) {
    // The portable loop goes through the input in order, which meets transposed taps backwards.
    p.tap = conv->kind == PRT_CONV_TRANSPOSED ? taps - 1 - tap : tap;
    (conv->kind == PRT_CONV_DEPTHWISE ? add_depthwise_tap : add_plain_tap)(conv, weights, &p);
  }
  for (const float *end = output + count; output != end; output += channels) {
    for (int32_t i = 0; i < channels; i++)
      output[i] = prt_finish_f32(bias ? output[i] + bias[i] : output[i], conv->bounds);
  }
}
