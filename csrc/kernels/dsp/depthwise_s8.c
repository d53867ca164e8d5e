// A depthwise convolution, four channels at a time.
#include "dsp.h"

#if PRT_HAS_DSP
#include "../scalar/depthwise.h"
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
#define SECOND ", %[step]"
#define THIRD ", %[step], lsl #1"
#define NEXT_ROW "add %[x], %[row_step]\n add %[w], %[step]\n add %[w], %[w], %[step], lsl #1\n"
#define OUTPUTS                                                                   \
  [s0] "+r"(sums[0]), [s1] "+r"(sums[1]), [s2] "+r"(sums[2]), [s3] "+r"(sums[3]), \
  [x] "+r"(x), [w] "+r"(w), [x4] "=&r"(x4), [w4] "=&r"(w4), [t] "=&r"(t), [u] "=&r"(u)
#define INPUTS [offsets] "r"(offsets), [step] "r"(step), [row_step] "r"(row_step)
// clang-format on

// `columns` is 2 or 3 for so many taps in each row of an undilated window three wide, or else 0.
PRT_ALWAYS_INLINE void run_channels(const prt_depthwise_strip *s, int columns) {
  const prt_window *window = &s->window;
  const uint32_t offsets = prt_pair_of(-s->input_zero_point);
  const ptrdiff_t step = window->weights_step;
  const ptrdiff_t row_step = window->input_row_step;
  for (int32_t first = 0; first < s->channels; first += 4) {
    const int32_t *bias = s->bias + first;
    int32_t sums[4] = {bias[0], bias[1], bias[2], bias[3]};
    const int8_t *x = s->input + first;
    const int8_t *w = s->weights + first;
    uint32_t x4, w4, t, u;  // NOLINT(readability-isolate-declaration)
    if (columns) {
      int32_t rows = window->rows;
      do {
        if (columns == 3) {
          __asm__(TAP("") TAP(SECOND) TAP(THIRD) NEXT_ROW : OUTPUTS : INPUTS : "memory");
        } else {
          __asm__(TAP("") TAP(SECOND) NEXT_ROW : OUTPUTS : INPUTS : "memory");
        }
      } while (--rows);
    } else {
      for (int32_t row = 0; row < window->rows; row++) {
        for (int32_t tap = 0; tap < window->columns; tap++) {
          x = s->input + first + row * row_step + tap * window->input_step;
          w = s->weights + first + row * window->weights_row_step + tap * step;
          __asm__(TAP("") : OUTPUTS : [offsets] "r"(offsets) : "memory");
        }
      }
    }
    prt_store_four(s->output + first, s->scales + first * s->scale_step, s->scale_step,
                   s->zero_point, sums);
  }
}

PRT_NEVER_INLINE void any_window(const prt_depthwise_strip *s) { run_channels(s, 0); }

static void three_wide(const prt_depthwise_strip *s) {
  if (s->window.rows && s->window.columns == 3) {
    run_channels(s, 3);
  } else if (s->window.rows && s->window.columns == 2) {
    run_channels(s, 2);
  } else {
    any_window(s);
  }
}

void prt_dsp_depthwise_s8(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_run_depthwise(conv, conv->x.taps == 3 && conv->x.dilation == 1 ? three_wide : any_window);
}
#endif
