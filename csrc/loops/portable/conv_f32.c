// float32 convolutions, one output pixel at a time.
#include "direct.h"
#include "eight_floats.h"
#include "portable.h"

enum { BLOCK = 4, DEPTHWISE_BLOCK = 8 };

// What follows a sum, copied since a result could be part of the layer for all the compiler knows.
typedef struct float_finish {
  const float *bias;  // or NULL
  prt_range_f32 bounds;
} float_finish;

PRT_ALWAYS_INLINE void store_sums(float_finish finish, ptrdiff_t first, float *sums, int count,
                                  float *output) {
  if (finish.bias) {
#pragma GCC unroll 8
    for (int i = 0; i < count; i++) sums[i] += finish.bias[first + i];
  }
#pragma GCC unroll 8
  for (int i = 0; i < count; i++) output[first + i] = prt_finish_f32(sums[i], finish.bounds);
}

// Adds `count` products to each sum, and leaves the weights' pointers after them.
PRT_ALWAYS_INLINE void add_float_products(const float *x, ptrdiff_t count, const float *w[BLOCK],
                                          float sums[BLOCK]) {
  const float *end = x + count;
#if PRT_LOADS_EIGHT_FLOATS
  if (count >= 8) prt_add_eights(&x, x + (count & ~7), w, sums);
#endif
  for (; x != end; x++) {
#pragma GCC unroll 4
    for (int i = 0; i < BLOCK; i++) sums[i] += *x * *w[i]++;
  }
}

// A window as lines of taps, which have `depth` values each and are a fixed step apart.
typedef struct float_lines {
  int32_t count;
  int32_t taps;
  int32_t depth;
  ptrdiff_t input_step;
  ptrdiff_t weights_gap;  // from the end of a tap's weights to the next one's
  ptrdiff_t input_line_step;
  ptrdiff_t weights_line_step;
} float_lines;

static float_lines lines_of(const prt_window *window, int32_t depth) {
  // Taps that follow each other in the input and in the weights count as one that is deeper.
  if (window->rows && window->input_step == depth && window->weights_step == depth) {
    const int32_t run = window->columns * depth;
    return (float_lines){.count = 1,
                         .taps = window->rows,
                         .depth = run,
                         .input_step = window->input_row_step,
                         .weights_gap = window->weights_row_step - run};
  }
  return (float_lines){.count = window->rows,
                       .taps = window->columns,
                       .depth = depth,
                       .input_step = window->input_step,
                       .weights_gap = window->weights_step - depth,
                       .input_line_step = window->input_row_step,
                       .weights_line_step = window->weights_row_step};
}

// Four output channels, whose weights are `apart` elements apart.
PRT_ALWAYS_INLINE void add_line(const float_lines *lines, const float *x, const float *weights,
                                ptrdiff_t apart, float sums[BLOCK]) {
  const float *w[BLOCK] = {weights, weights + apart, weights + 2 * apart, weights + 3 * apart};
  for (int32_t left = lines->taps;; x += lines->input_step) {
    add_float_products(x, lines->depth, w, sums);
    if (!--left) break;
#pragma GCC unroll 4
    for (int i = 0; i < BLOCK; i++) w[i] += lines->weights_gap;
  }
}

// Some output channels of one pixel, which read the same inputs.
typedef struct float_channels {
  const float *input;
  const float *weights;  // channel 0's
  ptrdiff_t length;      // of each channel's weights
  ptrdiff_t first;
  ptrdiff_t end;
  float *output;  // channel 0's
} float_channels;

// The usual case: whole blocks, of a window that is one line.
PRT_NEVER_INLINE void run_blocks(float_finish finish, const float_lines *line, float_channels *c) {
  ptrdiff_t first = c->first;
  for (const ptrdiff_t last = c->end - BLOCK; first <= last; first += BLOCK) {
    float sums[BLOCK] = {0};
    add_line(line, c->input, c->weights + first * c->length, c->length, sums);
    store_sums(finish, first, sums, BLOCK, c->output);
  }
  c->first = first;
}

static void run_any(float_finish finish, const float_lines *lines, const float_channels *c) {
  for (ptrdiff_t first = c->first; first < c->end;) {
    const int count = c->end - first >= BLOCK ? BLOCK : 1;
    float sums[BLOCK] = {0};
    for (int32_t i = 0; i < lines->count; i++) {
      add_line(lines, c->input + i * lines->input_line_step,
               c->weights + first * c->length + i * lines->weights_line_step,
               count == BLOCK ? c->length : 0, sums);
    }
    for (int i = 0; i < count; i++) store_sums(finish, first++, sums + i, 1, c->output);
  }
}

static void conv_pixel(const prt_conv *conv, const prt_window *window, ptrdiff_t at) {
  const int32_t depth = conv->input_channels / conv->groups;
  const ptrdiff_t channels = conv->output_channels / conv->groups;
  const float_lines lines = lines_of(window, depth);
  const float_finish finish = {conv->bias, conv->bounds};
  for (ptrdiff_t group = 0; group < conv->groups; group++) {
    float_channels c = {(const float *)conv->input + window->input + group * depth,
                        (const float *)conv->weights + window->weights,
                        (ptrdiff_t)conv->y.taps * conv->x.taps * depth,
                        group * channels,
                        (group + 1) * channels,
                        (float *)conv->output + at};
    if (lines.count == 1) run_blocks(finish, &lines, &c);
    run_any(finish, &lines, &c);
  }
}

// `count` neighbouring output channels, from as many input channels.
PRT_ALWAYS_INLINE void add_taps(const prt_window *window, const float *input, const float *weights,
                                float *sums, int count) {
  for (int32_t row = 0; row < window->rows; row++) {
    const float *x = input + row * window->input_row_step;
    const float *w = weights + row * window->weights_row_step;
    for (int32_t tap = 0; tap < window->columns; tap++) {
#pragma GCC unroll 8
      for (int i = 0; i < count; i++)
        sums[i] += x[tap * window->input_step + i] * w[tap * window->weights_step + i];
    }
  }
}

static void depthwise_pixel(const prt_conv *conv, const prt_window *given, ptrdiff_t at) {
  const prt_window window = prt_with_long_rows(*given);
  const float_finish finish = {conv->bias, conv->bounds};
  const ptrdiff_t channels = conv->output_channels;
  const ptrdiff_t copies = channels / conv->groups;
  const float *input = (const float *)conv->input + window.input;
  const float *weights = (const float *)conv->weights + window.weights;
  float *output = (float *)conv->output + at;
  ptrdiff_t first = 0;
  for (; copies == 1 && channels - first >= DEPTHWISE_BLOCK; first += DEPTHWISE_BLOCK) {
    float sums[DEPTHWISE_BLOCK] = {0};
    add_taps(&window, input + first, weights + first, sums, DEPTHWISE_BLOCK);
    store_sums(finish, first, sums, DEPTHWISE_BLOCK, output);
  }
  for (; first < channels; first++) {
    float sum = 0;
    add_taps(&window, input + first / copies, weights + first, &sum, 1);
    store_sums(finish, first, &sum, 1, output);
  }
}

void prt_conv_f32_portable(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_for_each_window(conv, conv->kind == PRT_CONV_DEPTHWISE ? depthwise_pixel : conv_pixel);
}
