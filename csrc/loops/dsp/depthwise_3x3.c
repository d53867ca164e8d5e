// A 3x3 depthwise convolution, four channels at a time.
#include "dsp.h"

#if PRT_HAS_DSP
#include "../columns.h"
#include "../portable/three_by_three.h"
#include "pairs.h"
#include "registers.h"

// The weights of one column of the window, as int16.
typedef struct window_column {
  prt_pair upper[4];  // each channel's top and middle weights
  prt_pair even_bottom;
  prt_pair odd_bottom;
} window_column;

// Four channels of a band. The assembly copies it to its stack, where sp addresses it.
typedef struct band_job {
  int32_t bias[4];  // not folded, so padding can be left out
  prt_factor first_factors[2];
  int32_t nudge;
  prt_factor last_factors[2];
  int8_t *output;
  window_column columns[3];
  uintptr_t row;       // the input's first pixel in the top row of the windows
  uintptr_t row_stop;  // the same, after the band
  ptrdiff_t row_step;
  ptrdiff_t to_last;  // from `row` to the last pixel's last column
  ptrdiff_t to_next;  // from a pixel's last column to the next one's first
  ptrdiff_t channels;
  ptrdiff_t line;
  uint32_t offsets;
  int32_t skips_first;  // whether the first pixel's first column is padding
  int32_t skips_last;   // and the last pixel's last
  uintptr_t last;       // for the assembly's own use
  uintptr_t unused;     // so that it is copied eleven words at a time
} band_job;

// lr walks the input. r5 is the number of channels, r6 a line and r7 the offsets. The sums are r8,
// r10, r11 and r12.
// clang-format off
#define MULTIPLY_COLUMN(at)                                                              \
  "ldr r0, [lr]\n ldr r1, [lr, r6]\n ldr r3, [sp, #" at "]\n ldr r4, [sp, #" at " + 4]\n" \
  "pkhbt r2, r0, r1, lsl #16\n pkhtb r1, r1, r0, asr #16\n"                              \
  "sxtab16 r0, r7, r2\n sxtab16 r2, r7, r2, ror #8\n"                                    \
  "smlad r8, r0, r3, r8\n smlad r10, r2, r4, r10\n"                                      \
  "ldr r3, [sp, #" at " + 8]\n ldr r4, [sp, #" at " + 12]\n ldr r2, [lr, r6, lsl #1]\n"  \
  "sxtab16 r0, r7, r1\n sxtab16 r1, r7, r1, ror #8\n"                                    \
  "smlad r11, r0, r3, r11\n smlad r12, r1, r4, r12\n"                                    \
  "ldrd r3, r4, [sp, #" at " + 16]\n"                                                    \
  "sxtab16 r0, r7, r2\n sxtab16 r2, r7, r2, ror #8\n"                                    \
  "smlabb r8, r0, r3, r8\n smlabb r10, r2, r4, r10\n"                                    \
  "smlatt r11, r0, r3, r11\n smlatt r12, r2, r4, r12\n"
#define MULTIPLY_BAND                                                                    \
  "add r0, %[size]\n mov lr, #4\n"                                                       \
  "0: ldmdb r0!, {r1-r8, r10-r12}\n push {r1-r8, r10-r12}\n subs lr, #1\n bne 0b\n"      \
  "add r5, sp, %[channels]\n ldm r5, {r5-r7}\n"                                          \
  /* A row. */                                                                           \
  "1: ldr lr, [sp, %[row]]\n ldr r0, [sp, %[to_last]]\n ldr r1, [sp, %[skips_first]]\n"  \
  "add r0, lr\n str r0, [sp, %[last]]\n cbz r1, 2f\n ldm sp, {r8, r10-r12}\n b 3f\n"     \
  /* A pixel. The comparison's flags last until its end. */                              \
  "2: ldm sp, {r8, r10-r12}\n" MULTIPLY_COLUMN("56") "add lr, r5\n"                      \
  "3:" MULTIPLY_COLUMN("80") "add lr, r5\n"                                              \
  "ldr r0, [sp, %[last]]\n cmp lr, r0\n beq 6f\n"                                        \
  "4:" MULTIPLY_COLUMN("104")                                                            \
  "5: add r0, sp, #16\n ldm r0, {r0-r4}\n"                                               \
  PRT_NARROW("r8", "r8", "r0", "r1", "r4") PRT_NARROW("r10", "r10", "r2", "r3", "r4")    \
  "ldr r0, [sp, #36]\n ldr r1, [sp, #40]\n ldr r2, [sp, #44]\n ldr r3, [sp, #48]\n"      \
  PRT_NARROW("r11", "r11", "r0", "r1", "r4") PRT_NARROW("r12", "r12", "r2", "r3", "r4")  \
  "ldr r0, [sp, %[output]]\n ldr r1, [sp, %[to_next]]\n"                                 \
  "strb r8, [r0]\n strb r10, [r0, #1]\n strb r11, [r0, #2]\n strb r12, [r0, #3]\n"       \
  "add r0, r5\n str r0, [sp, %[output]]\n add lr, r1\n bne 2b\n"                         \
  "add r0, sp, %[row]\n ldm r0, {r1-r3}\n add r1, r3\n str r1, [r0]\n"                   \
  "cmp r1, r2\n bne 1b\n b 7f\n"                                                         \
  /* The last pixel of a row. */                                                         \
  "6: ldr r0, [sp, %[skips_last]]\n cbz r0, 8f\n b 5b\n 8: b 4b\n"                       \
  "7: add sp, %[size]\n"
#define BAND_FIELD(name) [name] "i"(offsetof(band_job, name))
// clang-format on

PRT_NEVER_INLINE void multiply_band(const band_job *job) {
  _Static_assert(sizeof *job == 4 * 11 * 4 && offsetof(band_job, columns) == 56, "as assembled");
  PRT_WITH_13_REGISTERS(job, MULTIPLY_BAND, [size] "i"(sizeof *job), BAND_FIELD(output),
                        BAND_FIELD(row), BAND_FIELD(to_last), BAND_FIELD(to_next),
                        BAND_FIELD(channels), BAND_FIELD(skips_first), BAND_FIELD(skips_last),
                        BAND_FIELD(last));
}

PRT_NEVER_INLINE void widen_window_weights(const prt_conv *conv, const int8_t *weights,
                                           int32_t first_tap, window_column columns[3]) {
  const uint32_t offsets = prt_pair_of(-conv->weight_zero_point);
  const uint32_t nothing = prt_four_of(conv->weight_zero_point);
  const ptrdiff_t channels = conv->output_channels;
  for (window_column *to = columns; to != columns + 3; to++, weights += channels) {
    uint32_t rows[3];
#pragma GCC unroll 3
    for (int32_t i = 0; i < 3; i++) {
      const int32_t row = first_tap + i;
      rows[i] = (uint32_t)row < 3 ? prt_load_four(weights + row * 3 * channels) : nothing;
    }
    const uint32_t low = (rows[0] & 0xFFFF) | rows[1] << 16;
    const uint32_t high = rows[0] >> 16 | (rows[1] & 0xFFFF0000);
    *to = (window_column){{prt_even_plus(low, offsets), prt_odd_plus(low, offsets),
                           prt_even_plus(high, offsets), prt_odd_plus(high, offsets)},
                          prt_even_plus(rows[2], offsets),
                          prt_odd_plus(rows[2], offsets)};
  }
}

// False if one of their scales does not suit the assembly.
static bool start_four_channels(const prt_conv *conv, int32_t first, band_job *job) {
  const int8_t *weights = (const int8_t *)conv->weights + first;
  uint32_t totals[2] = {0, 0};
  // A chain comes here again for every row, so these loops are worth unrolling.
  if (conv->folded) {
#pragma GCC unroll 9
    for (int32_t tap = 0; tap < 9; tap++) {
      const uint32_t word = prt_load_four(weights + tap * conv->output_channels);
      totals[0] = prt_even_plus(word, totals[0]);
      totals[1] = prt_odd_plus(word, totals[1]);
    }
  }
  bool suits = true;
#pragma GCC unroll 4
  for (int32_t i = 0; i < 4; i++) {
    const prt_scale scale = conv->scales[(first + i) * conv->scale_step];
    const int32_t bias = conv->bias ? ((const int32_t *)conv->bias)[first + i] : 0;
    const int32_t total = (int16_t)(totals[i % 2] >> i / 2 * 16);
    job->bias[i] = prt_wrapping_add(bias, total * conv->input_zero_point);
    (i < 2 ? job->first_factors : job->last_factors)[i % 2] = prt_factor_of(scale);
    suits = suits && prt_suits_assembly(scale);
  }
  return suits;
}

void prt_dsp_depthwise_3x3(const prt_conv *conv, void *scratch) {
  (void)scratch;
  const int32_t channels = conv->output_channels;
  band_job job;
  job.nudge = prt_nudge_of(conv->range.zero_point);
  job.channels = channels;
  job.line = conv->x.input * job.channels;
  job.row_step = conv->y.stride * job.line;
  job.to_last = prt_last_column(&conv->x) * job.channels;
  job.to_next = (conv->x.stride - 2) * job.channels;
  job.offsets = prt_pair_of(-conv->input_zero_point);
  job.skips_first = conv->x.padding;
  job.skips_last = prt_last_column(&conv->x) == conv->x.input;
  for (int32_t left = channels; left > 0; left -= 4) {
    // The last four may overlap those before, and then the output does not run into the input.
    const int32_t first = channels - prt_max(left, 4);
    if (!start_four_channels(conv, first, &job)) {
      for (int32_t i = 0; i < 4; i++) prt_depthwise_3x3_slowly(conv, first + i, job.bias[i]);
      continue;
    }
    job.output = (int8_t *)conv->output + first;
    for (int32_t batch = 0; batch < conv->batches; batch++) {
      for (int32_t y = 0; y < conv->y.output;) {
        const prt_band band = prt_band_from(&conv->y, y);
        widen_window_weights(conv, (const int8_t *)conv->weights + first, band.first_tap,
                             job.columns);
        job.row = (uintptr_t)conv->input +
                  (uintptr_t)((batch * conv->y.input + band.first_input) * job.line + first);
        job.row_stop = job.row + (uintptr_t)band.rows * (uintptr_t)job.row_step;
        multiply_band(&job);
        job.output += band.rows * conv->x.output * channels;
        y += band.rows;
      }
    }
  }
  prt_apply_bounds(conv->output, prt_output_pixels(conv) * channels, &conv->range);
}
#endif
