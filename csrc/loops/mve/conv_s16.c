// Convolutions of int16 inputs by int8 weights, one output pixel at a time.
#include "mve.h"

#if PRT_HAS_MVE
#include "../columns.h"
#include "../sums_s16.h"
#include "segments.h"

enum { WIDE_SUMS = 3, SHORTS_IN_VECTOR = 8, MOST_TAPS_IN_32_BITS = 496 };

// The assembly knows the order of the fields.
typedef struct wide_sums {
  int64_t sums[WIDE_SUMS];
  const int8_t *weights[WIDE_SUMS];
  const int16_t *input;
  prt_mve_segments segments;
} wide_sums;

PRT_MVE_ASSEMBLY static void sum_three_channels(PRT_MVE_IN_R0 wide_sums *job) {
  __asm__(
      "  push {r4-r8, r10, r11, lr}\n"
      "  add r12, r0, #24\n"
      "  ldm r12, {r4-r7}\n"
      "  movs r0, #0\n movs r1, #0\n movs r2, #0\n movs r3, #0\n mov r10, r0\n mov r11, r0\n"
      "  ldr lr, [r12, #32]\n"
      "1:push {lr}\n"
      "  ldr r8, [r12, #20]\n"
      "2:ldr lr, [r12, #16]\n"
      "  wlstp.16 lr, lr, 4f\n"
      "3:vldrh.16 q0, [r7], #16\n"
      "  vldrb.s16 q1, [r4], #8\n vmlaldava.s16 r0, r1, q0, q1\n"
      "  vldrb.s16 q1, [r5], #8\n vmlaldava.s16 r2, r3, q0, q1\n"
      "  vldrb.s16 q1, [r6], #8\n vmlaldava.s16 r10, r11, q0, q1\n"
      "  letp lr, 3b\n"
      "  subs r8, #1\n"
      "  beq 4f\n"
      "  ldr lr, [r12, #24]\n add r7, lr\n"
      "  ldr lr, [r12, #28]\n add r4, lr\n add r5, lr\n add r6, lr\n"
      "  b 2b\n"
      "4:pop {lr}\n"
      "  subs lr, #1\n"
      "  beq 5f\n"
      "  ldr r8, [r12, #36]\n add r7, r8\n"
      "  ldr r8, [r12, #40]\n add r4, r8\n add r5, r8\n add r6, r8\n"
      "  b 1b\n"
      "5:stmdb r12, {r0-r3, r10, r11}\n"
      "  pop {r4-r8, r10, r11, pc}\n");
}

static prt_finish_s16 finish_of_shorts(const prt_conv *conv) {
  return (prt_finish_s16){conv->bias,
                          conv->wide_bias,
                          conv->scales,
                          conv->scale_step,
                          {conv->range.low, conv->range.high}};
}

static void run_short_pixel(const prt_conv *conv, const prt_window *window, ptrdiff_t at) {
  const int32_t depth = conv->input_channels / conv->groups;
  const int32_t channels = conv->output_channels / conv->groups;
  const int32_t length = prt_column_length(conv);
  const int8_t *weights = (const int8_t *)conv->weights + window->weights;
  const prt_finish_s16 finish = finish_of_shorts(conv);
  int16_t *output = (int16_t *)conv->output + at;
  wide_sums job;
  job.sums[0] = job.sums[1] = job.sums[2] = 0;  // an analyser cannot see the assembly set them
  prt_mve_find_segments(window, depth, SHORTS_IN_VECTOR, sizeof(int16_t), 1, &job.segments);
  job.input = (const int16_t *)conv->input + window->input;
  for (int32_t channel = 0; channel < conv->output_channels; job.input += depth) {
    for (const int32_t end = channel + channels; channel < end;) {
      // The group's last channel makes up the number.
#pragma GCC unroll 3
      for (int32_t i = 0; i < WIDE_SUMS; i++)
        job.weights[i] = weights + prt_min(channel + i, end - 1) * length;
      sum_three_channels(&job);
      for (int32_t i = 0; i < WIDE_SUMS && channel < end; i++, channel++)
        output[channel] = prt_finish_sum(&finish, channel, job.sums[i]);
    }
  }
}

// Eight channels at a time. The last eight may overlap those before them.
static void run_short_depthwise_pixel(const prt_conv *conv, const prt_window *window,
                                      ptrdiff_t at) {
  const int32_t channels = conv->output_channels;
  const prt_finish_s16 finish = finish_of_shorts(conv);
  int16_t *output = (int16_t *)conv->output + at;
  for (int32_t done = 0; done < channels; done += SHORTS_IN_VECTOR) {
    const int32_t first = prt_min(done, channels - SHORTS_IN_VECTOR);
    int32x4_t even = vdupq_n_s32(0);
    int32x4_t odd = even;
    for (int32_t row = 0; row < window->rows; row++) {
      const int16_t *x =
          (const int16_t *)conv->input + first + window->input + row * window->input_row_step;
      const int8_t *w =
          (const int8_t *)conv->weights + first + window->weights + row * window->weights_row_step;
      for (int32_t tap = 0; tap < window->columns; tap++) {
        const int16x8_t values = vldrhq_s16(x + tap * window->input_step);
        const int16x8_t weights = vldrbq_s16(w + tap * channels);
        even = vaddq_s32(even, vmullbq_int_s16(values, weights));
        odd = vaddq_s32(odd, vmulltq_int_s16(values, weights));
      }
    }
    int32_t sums[2][PRT_LANES];
    vstrwq_s32(sums[0], even);
    vstrwq_s32(sums[1], odd);
    for (int32_t i = done - first; i < SHORTS_IN_VECTOR; i++)
      output[first + i] = prt_finish_sum(&finish, first + i, sums[i & 1][i >> 1]);
  }
}

bool prt_mve_takes_conv_s16(const prt_conv *conv, bool has_scratch) {
  (void)has_scratch;
  return conv->scales && (conv->kind != PRT_CONV_DEPTHWISE ||
                          (conv->output_channels == conv->input_channels &&
                           conv->output_channels >= SHORTS_IN_VECTOR &&
                           conv->y.taps * conv->x.taps <= MOST_TAPS_IN_32_BITS));
}

void prt_mve_conv_s16(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_for_each_window(
      conv, conv->kind == PRT_CONV_DEPTHWISE ? run_short_depthwise_pixel : run_short_pixel);
}

#endif
