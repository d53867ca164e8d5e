// A depthwise convolution with any window, four channels at a time.
#include "dsp.h"

#if PRT_HAS_DSP
#include "../portable/depthwise.h"
#include "pairs.h"
#include "registers.h"

// One pixel of a strip, whose taps are as far apart in the input as in the weights. The assembly
// copies it to its stack, and loads several words at once, so their order is fixed.
typedef struct lines_job {
  const prt_four_channels *four;
  uintptr_t weights_stop;  // where a row after the last would start
  int8_t *output;
  const int8_t *input;
  const int8_t *weights;
  ptrdiff_t last_tap;
  ptrdiff_t input_row_step;
  ptrdiff_t weights_row_step;
  int32_t nudge;
  const int8_t *output_end;
  ptrdiff_t step;
  uint32_t offsets;
} lines_job;

// r5 and r6 are a row's input and weights, r4 the tap, r7 its step and lr the offsets. The sums are
// r8, r10, r11 and r12.
// clang-format off
#define STORE_SUM(sum, factor, place)                      \
  "ldrd r1, r2, [r0, #" factor "]\n"                       \
  PRT_NARROW(sum, sum, "r1", "r2", "r3") "strb " sum ", [r4, #" place "]\n"
#define MULTIPLY_LINES                                                                     \
  "ldrd r7, lr, [r0, #40]\n ldm r0, {r0-r6, r8, r10, r11}\n push {r0-r6, r8, r10, r11}\n"  \
  "mov r5, r3\n mov r6, r4\n"                                                              \
  "1: ldm r0, {r8, r10-r12}\n"                                                             \
  "2: ldr r4, [sp, #20]\n"                                                                 \
  "3: ldr r0, [r5, r4]\n ldr r1, [r6, r4]\n sxtab16 r2, lr, r0\n sxtb16 r3, r1\n"          \
  "smlabb r8, r2, r3, r8\n smlatt r11, r2, r3, r11\n"                                      \
  "sxtab16 r2, lr, r0, ror #8\n sxtb16 r3, r1, ror #8\n"                                   \
  "smlabb r10, r2, r3, r10\n smlatt r12, r2, r3, r12\n subs r4, r7\n bpl 3b\n"             \
  "ldr r0, [sp, #24]\n ldr r1, [sp, #28]\n ldr r2, [sp, #4]\n ldr r3, [sp, #32]\n"         \
  "add r5, r0\n add r6, r1\n cmp r6, r2\n bne 2b\n"                                        \
  /* On to the next four channels, and then these four's results. */                       \
  "ldm sp, {r0, r1, r4-r6}\n adds r0, %[four]\n adds r1, #4\n adds r4, #4\n adds r5, #4\n" \
  "adds r6, #4\n stm sp, {r0, r1, r4-r6}\n"                                                \
  STORE_SUM("r8", "-32", "-4") STORE_SUM("r10", "-24", "-3")                               \
  STORE_SUM("r11", "-16", "-2") STORE_SUM("r12", "-8", "-1")                               \
  "ldr r1, [sp, #36]\n cmp r4, r1\n bne 1b\n add sp, #40\n"
// clang-format on

PRT_ALWAYS_INLINE void add_pair(uint32_t x, uint32_t w, int32_t *low, int32_t *high) {
  __asm__("smlabb %0, %1, %2, %0" : "+r"(*low) : "r"(x), "r"(w));
  __asm__("smlatt %0, %1, %2, %0" : "+r"(*high) : "r"(x), "r"(w));
}

// With any dilation, and any zero point of the weights.
static void any_window(const prt_depthwise_strip *s) {
  const prt_window window = prt_with_long_rows(s->window);
  const uint32_t x_offsets = prt_pair_of(-s->input_zero_point);
  const uint32_t w_offsets = prt_pair_of(-s->weight_zero_point);
  for (int32_t pixel = 0; pixel < s->pixels; pixel++) {
    const prt_four_channels *four = s->fours;
    for (int32_t first = 0; first < s->channels; first += 4, four++) {
      int32_t sums[4] = {four->bias[0], four->bias[1], four->bias[2], four->bias[3]};
      for (int32_t row = 0; row < window.rows; row++) {
        const int8_t *x = s->input + pixel * s->pixel_step + first + row * window.input_row_step;
        const int8_t *w = s->weights + first + row * window.weights_row_step;
        for (int32_t tap = 0; tap < window.columns; tap++) {
          const uint32_t x4 = prt_load_four(x + tap * window.input_step);
          const uint32_t w4 = prt_load_four(w + tap * window.weights_step);
          add_pair(prt_even_plus(x4, x_offsets), prt_even_plus(w4, w_offsets), &sums[0], &sums[2]);
          add_pair(prt_odd_plus(x4, x_offsets), prt_odd_plus(w4, w_offsets), &sums[1], &sums[3]);
        }
      }
      prt_store_four(s->output + pixel * s->window.weights_step + first, four, s->nudge, sums);
    }
  }
}

static void symmetric_window(const prt_depthwise_strip *s) {
  const prt_window *window = &s->window;
  if (!window->rows || (window->columns > 1 && window->input_step != window->weights_step)) {
    any_window(s);
    return;
  }
  const ptrdiff_t step = window->weights_step;
  lines_job job = {s->fours,
                   (uintptr_t)s->weights + (uintptr_t)(window->rows * window->weights_row_step),
                   NULL,
                   NULL,
                   s->weights,
                   (window->columns - 1) * step,
                   window->input_row_step,
                   window->weights_row_step,
                   s->nudge,
                   NULL,
                   step,
                   prt_pair_of(-s->input_zero_point)};
  for (int32_t pixel = 0; pixel < s->pixels; pixel++) {
    job.input = s->input + pixel * s->pixel_step;
    job.output = s->output + pixel * step;
    job.output_end = job.output + s->channels;
    PRT_WITH_13_REGISTERS(&job, MULTIPLY_LINES, [four] "i"(sizeof(prt_four_channels)));
  }
}

void prt_dsp_depthwise_s8(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_run_depthwise(conv, conv->weight_zero_point ? NULL : symmetric_window);
}

void prt_dsp_depthwise_s8_asymmetric(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_run_depthwise(conv, any_window);
}
#endif
