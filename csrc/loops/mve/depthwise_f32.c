// float32 depthwise convolutions, a pixel at a time, in groups of sixteen or four channels. The
// last group may overlap the one before it.
#include "mve.h"

#if PRT_HAS_MVE_FLOATS
#include "../portable/direct.h"
#include "floats.h"

// The assembly loads each part at once, and knows the order. Steps and skips are in bytes.
typedef struct float_window {
  prt_range_f32 bounds;
  // For finishing.
  const float *bias;
  uint32_t bias_step;  // 1, or 0 for the zeros that stand for no bias
  float *output;
  uint32_t last_group;  // where it starts in a pixel
  // For summing. A skip is from the end of a row of taps to the next.
  const float *input;
  const float *weights;
  int32_t rows;
  int32_t columns;
  uint32_t input_step, weights_step;
  uint32_t input_skip, weights_skip;
} float_window;

// clang-format off
#define ONE_FLOAT_VECTOR(step) step("q0", "0")
#define FOUR_FLOAT_VECTORS(step) step("q0", "0") step("q1", "16") step("q2", "32") step("q3", "48")

#define CLEAR_FLOAT_SUMS(sums, at) "vmov.i32 " sums ", #0\n"
#define ADD_FLOAT_TAP(sums, at)     \
  "vldrw.32 q4, [r1, #" at "]\n"    \
  "vldrw.32 q5, [r2, #" at "]\n"    \
  "vfma.f32 " sums ", q4, q5\n"
#define STORE_FLOAT_SUMS(sums, at)         \
  "vldrw.32 q4, [r1, #" at "]\n"           \
  "vadd.f32 " sums ", " sums ", q4\n"      \
  PRT_MVE_FINISH_FLOATS(sums, "q6", "q7")  \
  "vstrw.32 " sums ", [r3, #" at "]\n"

// r11 is where the group starts in a pixel, and r6 a pixel's size.
#define FOR_EACH_FLOAT_GROUP(bytes, vectors)  \
  PRT_MVE_ENTER                               \
  "  ldrd r1, r2, [r0], #24\n"                \
  "  vdup.32 q6, r1\n"                        \
  "  vdup.32 q7, r2\n"                        \
  "  mov r11, #0\n"                           \
  "1:ldm r0, {r1-r8}\n"                       \
  vectors(CLEAR_FLOAT_SUMS)                   \
  "  add r1, r11\n"                           \
  "  add r2, r11\n"                           \
  "  cbz r3, 4f\n"                            \
  "2:dls lr, r4\n"                            \
  "3:" vectors(ADD_FLOAT_TAP)                 \
  "  add r1, r5\n"                            \
  "  add r2, r6\n"                            \
  "  le lr, 3b\n"                             \
  "  add r1, r7\n"                            \
  "  add r2, r8\n"                            \
  "  subs r3, #1\n"                           \
  "  bne 2b\n"                                \
  "4:ldmdb r0, {r1-r4}\n"                     \
  "  mla r1, r2, r11, r1\n"                   \
  "  add r3, r11\n"                           \
  vectors(STORE_FLOAT_SUMS)                   \
  "  add r11, #" bytes "\n"                   \
  "  cmp r11, r4\n"                           \
  "  bls 1b\n"                                \
  "  cmp r11, r6\n"                           \
  "  mov r11, r4\n"                           \
  "  bne 1b\n"                                \
  PRT_MVE_LEAVE

PRT_MVE_ASSEMBLY static void run_sixteen_floats(PRT_MVE_IN_R0 const float_window *window) {
  __asm__(FOR_EACH_FLOAT_GROUP("64", FOUR_FLOAT_VECTORS));
}

PRT_MVE_ASSEMBLY static void run_four_floats(PRT_MVE_IN_R0 const float_window *window) {
  __asm__(FOR_EACH_FLOAT_GROUP("16", ONE_FLOAT_VECTOR));
}
// clang-format on

static void run_depthwise_floats(const prt_conv *conv, const prt_window *window, ptrdiff_t at) {
  enum { MOST_AT_ONCE = 4 * PRT_LANES };
  static const float no_bias[MOST_AT_ONCE];
  const bool wide = conv->output_channels >= MOST_AT_ONCE;
  const uint32_t columns = (uint32_t)window->columns;
  const uint32_t input_step = (uint32_t)window->input_step * sizeof(float);
  const uint32_t weights_step = (uint32_t)window->weights_step * sizeof(float);
  const float_window job = {
      conv->bounds,
      conv->bias ? conv->bias : no_bias,
      conv->bias != NULL,
      (float *)conv->output + at,
      weights_step - (wide ? MOST_AT_ONCE : PRT_LANES) * sizeof(float),
      (const float *)conv->input + window->input,
      (const float *)conv->weights + window->weights,
      window->rows,
      window->columns,
      input_step,
      weights_step,
      (uint32_t)window->input_row_step * sizeof(float) - columns * input_step,
      (uint32_t)window->weights_row_step * sizeof(float) - columns * weights_step};
  (wide ? run_sixteen_floats : run_four_floats)(&job);
}

// With a depth multiplier, or under four channels.
static void run_gathered_floats(const prt_conv *conv, const prt_window *window, ptrdiff_t at) {
  const int32_t channels = conv->output_channels;
  const int32_t copies = channels / conv->input_channels;
  for (int32_t first = 0; first < channels; first += PRT_LANES) {
    const mve_pred16_t lanes = vctp32q((uint32_t)(channels - first));
    uint32_t sources[PRT_LANES];
    for (int32_t i = 0; i < PRT_LANES; i++)
      sources[i] = (uint32_t)(prt_min(first + i, channels - 1) / copies);
    const uint32x4_t offsets = vldrwq_u32(sources);
    float32x4_t sums = vdupq_n_f32(0);
    for (int32_t row = 0; row < window->rows; row++) {
      const float *x = (const float *)conv->input + window->input + row * window->input_row_step;
      const float *w =
          (const float *)conv->weights + window->weights + row * window->weights_row_step + first;
      for (int32_t tap = 0; tap < window->columns; tap++) {
        sums =
            vfmaq_f32(sums, vldrwq_gather_shifted_offset_f32(x + tap * window->input_step, offsets),
                      vldrwq_z_f32(w + tap * channels, lanes));
      }
    }
    if (conv->bias) sums = vaddq_f32(sums, vldrwq_z_f32((const float *)conv->bias + first, lanes));
    sums =
        prt_mve_finish_floats(sums, vdupq_n_f32(conv->bounds.low), vdupq_n_f32(conv->bounds.high));
    vstrwq_p_f32((float *)conv->output + at + first, sums, lanes);
  }
}

void prt_mve_depthwise_f32(const prt_conv *conv, void *scratch) {
  (void)scratch;
  const bool in_groups =
      conv->output_channels == conv->input_channels && conv->output_channels >= PRT_LANES;
  prt_for_each_window(conv, in_groups ? run_depthwise_floats : run_gathered_floats);
}

#endif
