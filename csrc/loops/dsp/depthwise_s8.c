// A depthwise convolution, four channels at a time.
#include "registers.h"
// Only after that.
#include "dsp.h"

#if PRT_HAS_DSP
#include "../portable/depthwise.h"
#include "pairs.h"

// clang-format off
#define TAP(index)                                  \
  "ldr %[x4], [%[x]" index "]\n"                    \
  "ldr %[w4], [%[w]" index "]\n"                    \
  "sxtab16 %[t], %[offsets], %[x4]\n"               \
  "sxtb16 %[u], %[w4]\n"                            \
  "smlabb %[s0], %[t], %[u], %[s0]\n"               \
  "smlatt %[s2], %[t], %[u], %[s2]\n"               \
  "sxtab16 %[t], %[offsets], %[x4], ror #8\n"       \
  "sxtb16 %[u], %[w4], ror #8\n"                    \
  "smlabb %[s1], %[t], %[u], %[s1]\n"               \
  "smlatt %[s3], %[t], %[u], %[s3]\n"
#define TWO_TAPS TAP("") TAP(", %[step]")
#define THREE_TAPS TWO_TAPS TAP(", %[step], lsl #1")
#define NEXT_WEIGHTS "add %[w], %[step]\n add %[w], %[w], %[step], lsl #1\n"
#define OUTPUTS                                                                   \
  [s0] "+r"(sums[0]), [s1] "+r"(sums[1]), [s2] "+r"(sums[2]), [s3] "+r"(sums[3]), \
  [x] "+r"(x), [w] "+r"(w), [x4] "=&r"(x4), [w4] "=&r"(w4), [t] "=&r"(t), [u] "=&r"(u)
#define INPUTS [offsets] "r"(offsets), [step] "r"(step)
#if PRT_HAS_13_REGISTERS
#define NEXT_ROW "add %[x], %[row_step]\n" NEXT_WEIGHTS
#define ROWS(code) __asm__(code : OUTPUTS : INPUTS, [row_step] "r"(row_step) : "memory")
#define TWO_ROWS(taps) ROWS(taps NEXT_ROW taps)
#define THREE_ROWS(taps) ROWS(taps NEXT_ROW taps NEXT_ROW taps)
#else
// NOLINTNEXTLINE(bugprone-macro-parentheses): assembly must be a bare string
#define ROW(code) __asm__(code : OUTPUTS : INPUTS : "memory")
#define TWO_ROWS(taps) ROW(taps NEXT_WEIGHTS); x += row_step; ROW(taps)
#define THREE_ROWS(taps) ROW(taps NEXT_WEIGHTS); x += row_step; TWO_ROWS(taps)
#endif
// clang-format on

// `rows` by `columns` is 3x3, 3x2 or 2x3 taps of an undilated window three wide, or 0x0 for any.
PRT_ALWAYS_INLINE void run_pixels(const prt_depthwise_strip *s, int rows, int columns) {
  const prt_window *window = &s->window;
  const uint32_t offsets = prt_pair_of(-s->input_zero_point);
  const ptrdiff_t step = window->weights_step;
  for (int32_t pixel = 0; pixel < s->pixels; pixel++) {
    const int8_t *input = s->input + pixel * s->pixel_step;
    int8_t *output = s->output + pixel * step;
    const prt_four_channels *four = s->fours;
    for (int32_t first = 0; first < s->channels; first += 4, four++) {
      int32_t sums[4] = {four->bias[0], four->bias[1], four->bias[2], four->bias[3]};
      const ptrdiff_t row_step = window->input_row_step;
      const int8_t *x = input + first;
      const int8_t *w = s->weights + first;
      uint32_t x4, w4, t, u;  // NOLINT(readability-isolate-declaration)
      if (rows == 3 && columns == 3) {
        THREE_ROWS(THREE_TAPS);
      } else if (rows == 3) {
        THREE_ROWS(TWO_TAPS);
      } else if (rows == 2) {
        TWO_ROWS(THREE_TAPS);
      }
      for (int32_t row = 0; !columns && row < window->rows; row++) {
        for (int32_t tap = 0; tap < window->columns; tap++) {
          x = input + first + row * row_step + tap * window->input_step;
          w = s->weights + first + row * window->weights_row_step + tap * step;
          __asm__(TAP("") : OUTPUTS : [offsets] "r"(offsets) : "memory");
        }
      }
      prt_store_four(output + first, four, s->nudge, sums);
    }
  }
}

PRT_NEVER_INLINE void any_window(const prt_depthwise_strip *s) { run_pixels(s, 0, 0); }

static void three_wide(const prt_depthwise_strip *s) {
  const int32_t rows = s->window.rows;
  const int32_t columns = s->window.columns;
  if (rows == 3 && columns == 3) {
    run_pixels(s, 3, 3);
  } else if (rows == 3 && columns == 2) {
    run_pixels(s, 3, 2);
  } else if (rows == 2 && columns == 3) {
    run_pixels(s, 2, 3);
  } else {
    any_window(s);
  }
}

void prt_dsp_depthwise_s8(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_depthwise_loop loop = conv->x.taps == 3 && conv->x.dilation == 1 ? three_wide : any_window;
  prt_run_depthwise(conv, conv->weight_zero_point ? NULL : loop);
}

PRT_ALWAYS_INLINE void add_pair(uint32_t x, uint32_t w, int32_t *low, int32_t *high) {
  __asm__("smlabb %0, %1, %2, %0" : "+r"(*low) : "r"(x), "r"(w));
  __asm__("smlatt %0, %1, %2, %0" : "+r"(*high) : "r"(x), "r"(w));
}

// With `three_columns`, the window has three taps in each row, as far apart as the weights.
PRT_ALWAYS_INLINE void run_asymmetric(const prt_depthwise_strip *s, bool three_columns) {
  const prt_window *window = &s->window;
  const uint32_t x_offsets = prt_pair_of(-s->input_zero_point);
  const uint32_t w_offsets = prt_pair_of(-s->weight_zero_point);
  const ptrdiff_t step = window->weights_step;
  const ptrdiff_t x_step = three_columns ? step : window->input_step;
  const int32_t columns = three_columns ? 3 : window->columns;
  for (int32_t pixel = 0; pixel < s->pixels; pixel++) {
    const prt_four_channels *four = s->fours;
    for (int32_t first = 0; first < s->channels; first += 4, four++) {
      int32_t sums[4] = {four->bias[0], four->bias[1], four->bias[2], four->bias[3]};
      const int8_t *x = s->input + pixel * s->pixel_step + first;
      const int8_t *w = s->weights + first;
      for (int32_t rows = window->rows; rows;) {
#pragma GCC unroll 3
        for (int32_t tap = 0; tap < columns; tap++) {
          const uint32_t x4 = prt_load_four(x + tap * x_step);
          const uint32_t w4 = prt_load_four(w + tap * step);
          add_pair(prt_even_plus(x4, x_offsets), prt_even_plus(w4, w_offsets), &sums[0], &sums[2]);
          add_pair(prt_odd_plus(x4, x_offsets), prt_odd_plus(w4, w_offsets), &sums[1], &sums[3]);
        }
        if (!--rows) break;
        x += window->input_row_step;
        w += window->weights_row_step;
      }
      prt_store_four(s->output + pixel * step + first, four, s->nudge, sums);
    }
  }
}

static void asymmetric(const prt_depthwise_strip *s) {
  if (s->window.columns == 3 && s->window.input_step == s->window.weights_step) {
    run_asymmetric(s, true);
  } else {
    run_asymmetric(s, false);
  }
}

void prt_dsp_depthwise_s8_asymmetric(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_run_depthwise(conv, asymmetric);
}
#endif
