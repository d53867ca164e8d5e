// The depthwise convolutions that depthwise_s8.c passes on: with few channels, a depth multiplier,
// zero points that are not in the bias, or extreme values. Strips of up to eight output channels
// cross the image in turn.
#include "mve.h"

#if PRT_HAS_MVE
#include "depthwise_runs.h"
#include "rescale.h"

enum { STRIP_CHANNELS = 8 };

// Of each pair, the first is for the even channels and the second for the odd.
typedef struct channel_strip {
  int32_t bias[2][PRT_LANES];  // with the input's zero point
  int32_t left_shifts[2][PRT_LANES];
  int32_t multipliers[2][PRT_LANES];
  int32_t right_shifts[2][PRT_LANES];
  uint16_t sources[STRIP_CHANNELS];  // the input channels, from `first_source`
  const prt_mve_runs *runs;
  int32_t first;
  int32_t first_source;
  int32_t count;
} channel_strip;

static void start_strip(channel_strip *strip, int32_t first) {
  const prt_conv *conv = strip->runs->conv;
  const int32_t channels = conv->output_channels;
  const int32_t copies = channels / conv->input_channels;
  strip->first = first;
  strip->first_source = first / copies;
  strip->count = prt_min(channels - first, STRIP_CHANNELS);
  const mve_pred16_t lanes = vctp16q((uint32_t)strip->count);
  int16_t totals[STRIP_CHANNELS];  // 96 taps of 9 bits fit
  int16x8_t total = vdupq_n_s16(0);
  for (int32_t tap = 0; !conv->folded && tap < conv->y.taps * conv->x.taps; tap++) {
    const int16x8_t weights =
        vldrbq_z_s16((const int8_t *)conv->weights + tap * channels + first, lanes);
    total = vaddq_s16(total, vsubq_n_s16(weights, (int16_t)conv->weight_zero_point));
  }
  vstrhq_s16(totals, total);
  for (int32_t i = 0; i < STRIP_CHANNELS; i++) {
    const int32_t channel = prt_min(first + i, channels - 1);
    const int32_t bias = conv->bias ? ((const int32_t *)conv->bias)[channel] : 0;
    const prt_scale scale = conv->scales[channel * conv->scale_step];
    strip->bias[i & 1][i >> 1] =
        prt_wrapping_add(bias, totals[channel - first] * -conv->input_zero_point);
    strip->left_shifts[i & 1][i >> 1] = prt_max(scale.shift, 0);
    strip->multipliers[i & 1][i >> 1] = scale.multiplier;
    strip->right_shifts[i & 1][i >> 1] = prt_min(scale.shift, 0);
    strip->sources[i] = (uint16_t)(channel / copies - strip->first_source);
  }
}

// clang-format off
// As prt_mve_rescale, after adding the bias. `at` is 0 for the even channels, and 16 for the odd.
#define RESCALE_HALF_STRIP(sums, at)          \
  "vldrw.32 q2, [%[strip], #" at "]\n"        \
  "vadd.i32 " sums ", " sums ", q2\n"         \
  "vldrw.32 q2, [%[strip], #32 + " at "]\n"   \
  "vshl.s32 " sums ", " sums ", q2\n"         \
  "vldrw.32 q2, [%[strip], #64 + " at "]\n"   \
  "vqrdmulh.s32 " sums ", " sums ", q2\n"     \
  "vldrw.32 q2, [%[strip], #96 + " at "]\n"   \
  "vand q3, " sums ", q2\n"                   \
  "vshr.s32 q3, q3, #31\n"                    \
  "vadd.i32 " sums ", " sums ", q3\n"         \
  "vrshl.s32 " sums ", " sums ", q2\n"

// One pixel's outputs, within int16 and with no zero point. The weights' offsets repeat the strip's
// last channel, as the sources do, so nothing beyond it is read.
PRT_MVE_INLINE int16x8_t strip_pixel(const channel_strip *strip, const prt_mve_tap *taps,
                                     int32_t count, uintptr_t window, uint16x8_t sources,
                                     const int8_t *weights, uint16x8_t offsets, int32_t step,
                                     int16x8_t zero_points) {
  int16x8_t results;
  uint32_t inside;
  uintptr_t address;
  __asm__ volatile(
      "  vmov.i32 %q[results], #0\n"
      "  vmov.i32 q1, #0\n"
      "  dls lr, %[count]\n"
      "1:ldrd %[inside], %[address], [%[taps]], #8\n"
      "  vldrb.s16 q3, [%[weights], %q[offsets]]\n"
      "  mla %[address], %[inside], %[window], %[address]\n"
      "  vsub.i16 q3, q3, %q[zero_points]\n"
      "  vldrb.s16 q2, [%[address], %q[sources]]\n"
      "  vmul.i16 q2, q2, q3\n"
      "  add %[weights], %[step]\n"
      "  vqdmlah.s32 q1, q2, %[half]\n"
      "  vmovlb.s16 q2, q2\n"
      "  vadd.i32 %q[results], %q[results], q2\n"
      "  le lr, 1b\n"
      RESCALE_HALF_STRIP("%q[results]", "0")
      RESCALE_HALF_STRIP("q1", "16")
      "  vqmovnb.s32 %q[results], %q[results]\n"
      "  vqmovnt.s32 %q[results], q1\n"
      : [results] "=&w"(results), [inside] "=&r"(inside), [address] "=&r"(address),
        [taps] "+&r"(taps), [weights] "+&r"(weights)
      : [strip] "r"(strip), [count] "r"(count), [window] "r"(window), [step] "r"(step),
        [half] "r"(1 << 15), [sources] "w"(sources), [offsets] "w"(offsets),
        [zero_points] "w"(zero_points)
      : "q1", "q2", "q3", "lr", "memory");
  return results;
}
// clang-format on

static void run_strip(void *job, const prt_mve_run *run) {
  const channel_strip *strip = job;
  const prt_conv *conv = strip->runs->conv;
  const int32_t channels = conv->output_channels;
  const int32_t taps = conv->y.taps * conv->x.taps;
  const int8_t *weights = (const int8_t *)conv->weights + strip->first;
  const uint16x8_t sources = vldrhq_u16(strip->sources);
  const uint16x8_t offsets =
      vminq_u16(vidupq_n_u16(0, 1), vdupq_n_u16((uint16_t)(strip->count - 1)));
  const int16x8_t zero_points = vdupq_n_s16((int16_t)conv->weight_zero_point);
  uintptr_t window = run->window + (uint32_t)strip->first_source;
  int8_t *output = run->output + strip->first;
  for (int32_t i = 0; i < run->pixels; i++, window += strip->runs->window_step) {
    int16x8_t values = strip_pixel(strip, run->taps, taps, window, sources, weights, offsets,
                                   channels, zero_points);
    values = vqaddq_n_s16(values, (int16_t)conv->range.zero_point);
    values = vmaxq_s16(values, vdupq_n_s16((int16_t)conv->range.low));
    values = vminq_s16(values, vdupq_n_s16((int16_t)conv->range.high));
    vstrbq_scatter_offset_s16(output + i * channels, offsets, values);
  }
}

void prt_mve_depthwise_in_strips(prt_mve_runs *runs) {
  channel_strip strip;
  strip.runs = runs;
  for (int32_t first = 0; first < runs->conv->output_channels; first += STRIP_CHANNELS) {
    start_strip(&strip, first);
    prt_mve_for_each_run(runs, run_strip, &strip);
  }
}

#endif
