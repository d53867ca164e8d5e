// A plain int8 convolution as a matrix product, four pixels by two or three channels at a time.
#include "../columns.h"
#include "../lead.h"
#include "narrow.h"
#include "portable.h"
#include "riscv_tile.h"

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
  int32_t in_threes;  // how many of the channels the RISC-V loop takes
} strip;

// The same channel of the four pixels.
PRT_NEVER_INLINE void store_slowly(const strip *s, int32_t channel, uint32_t a, uint32_t b,
                                   uint32_t c, uint32_t d) {
  const uint32_t sums[PIXELS] = {a, b, c, d};
  for (int i = 0; i < PIXELS; i++) {
    s->outputs[i][channel] =
        prt_narrow_any((int32_t)sums[i], s->scales + channel * s->scale_step, s->zero_point);
  }
}

PRT_ALWAYS_INLINE void store(const strip *s, const strip *copy, int32_t channel,
                             const uint32_t sums[PIXELS]) {
  const prt_scale scale = copy->scales[channel * copy->scale_step];
  if (!prt_is_usual(scale)) {
    store_slowly(s, channel, sums[0], sums[1], sums[2], sums[3]);
    return;
  }
#pragma GCC unroll 4
  for (int i = 0; i < PIXELS; i++) {
    copy->outputs[i][channel] =
        prt_narrow_usual((int32_t)sums[i], prt_factor_of(scale), prt_nudge_of(copy->zero_point));
  }
}

// The sums of two channels of the four pixels, and how far they have come.
typedef struct tile {
  const int8_t *columns[PIXELS];
  const int8_t *weights[2];
  uint32_t sums[2][PIXELS];
} tile;

PRT_ALWAYS_INLINE void add_step(tile *t, ptrdiff_t at) {
#pragma GCC unroll 4
  for (int pixel = 0; pixel < PIXELS; pixel++) {
#pragma GCC unroll 2
    for (int i = 0; i < 2; i++) {
      t->sums[i][pixel] += (uint32_t)(t->columns[pixel][at] * t->weights[i][at]);
      PRT_SETTLE_ONE(t->sums[i][pixel]);
    }
  }
}

PRT_ALWAYS_INLINE void add_eight_steps(tile *t) {
#pragma GCC unroll 8
  for (int i = 0; i < 8; i++) add_step(t, i);
#pragma GCC unroll 4
  for (int pixel = 0; pixel < PIXELS; pixel++) t->columns[pixel] += 8;
  t->weights[0] += 8;
  t->weights[1] += 8;
}

// An odd last channel is both of its pair. `shares` is NULL, or has what the weights' zero point
// adds to each pixel's sums.
PRT_ALWAYS_INLINE void multiply_pair(const strip *s, int32_t first, const uint32_t *shares) {
  const int32_t channels[2] = {first, prt_min(first + 1, s->channels - 1)};
  tile t;
#pragma GCC unroll 4
  for (int pixel = 0; pixel < PIXELS; pixel++) t.columns[pixel] = s->columns[pixel];
#pragma GCC unroll 2
  for (int i = 0; i < 2; i++) {
    t.weights[i] = s->weights + channels[i] * s->length;
#pragma GCC unroll 4
    for (int pixel = 0; pixel < PIXELS; pixel++)
      t.sums[i][pixel] = (uint32_t)s->bias[channels[i]] + (shares ? shares[pixel] : 0);
  }
  const int8_t *end = t.weights[0] + (PRT_UNROLLS ? s->length & ~7 : 0);
  while (t.weights[0] != end) add_eight_steps(&t);
  // Read again, so that the loop above keeps nothing else in registers.
  __asm__("" ::: "memory");
  const ptrdiff_t rest = PRT_UNROLLS ? s->length & 7 : s->length;
  for (ptrdiff_t i = 0; i < rest; i++) add_step(&t, i);
  // Results are bytes, which could be the strip's own for all that the compiler knows.
  const strip copy = {.outputs = {s->outputs[0], s->outputs[1], s->outputs[2], s->outputs[3]},
                      .scales = s->scales,
                      .scale_step = s->scale_step,
                      .zero_point = s->zero_point};
#pragma GCC unroll 2
  for (int i = 0; i < 2; i++) store(s, &copy, channels[i], t.sums[i]);
}

#if PRT_HAS_RISCV_TILE
// Those with usual scales, but not so many that they would leave one channel over.
static int32_t channels_in_threes(const strip *s) {
  int32_t count = 0;
  while (s->length && count < s->channels && prt_is_usual(s->scales[count * s->scale_step]))
    count++;
  count -= count % 3;
  return count && s->channels - count == 1 ? count - 3 : count;
}

PRT_ALWAYS_INLINE void multiply_threes(const strip *s, const uint32_t *shares) {
  prt_riscv_tile next = prt_start_tiles(s->columns, s->length, s->weights, s->bias);
  for (int32_t first = 0; first < s->in_threes; first += 3) {
    uint32_t sums[3][PIXELS];
    prt_next_tile(&next, sums);
    int8_t *const outputs[PIXELS] = {s->outputs[0] + first, s->outputs[1] + first,
                                     s->outputs[2] + first, s->outputs[3] + first};
    const int32_t nudge = prt_nudge_of(s->zero_point);
    const ptrdiff_t step = s->scale_step;
    const prt_scale *scales = s->scales + first * step;
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++) {
      const prt_factor factor = prt_factor_of(scales[i * step]);
#pragma GCC unroll 4
      for (int pixel = 0; pixel < PIXELS; pixel++) {
        const uint32_t sum = sums[i][pixel] + (shares ? shares[pixel] : 0);
        outputs[pixel][i] = prt_narrow_usual((int32_t)sum, factor, nudge);
      }
    }
  }
}
#endif

PRT_ALWAYS_INLINE void multiply_with(const strip *s, const uint32_t *shares) {
  int32_t first = 0;
#if PRT_HAS_RISCV_TILE
  multiply_threes(s, shares);
  first = s->in_threes;
#endif
  for (; first < s->channels; first += 2) multiply_pair(s, first, shares);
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
#if PRT_HAS_RISCV_TILE
    s.in_threes = channels_in_threes(&s);
#endif
    run_channels(conv, &s, (int8_t *)conv->output + first, scratch, asymmetric);
  }
  prt_apply_bounds(conv->output, prt_output_pixels(conv) * conv->output_channels, &conv->range);
}

void prt_conv_s8_portable(const prt_conv *conv, void *scratch) { run(conv, scratch, false); }

void prt_conv_s8_asymmetric_portable(const prt_conv *conv, void *scratch) {
  run(conv, scratch, true);
}
