// float32 convolutions and dense layers, a pixel and four output channels at a time. The last four
// may overlap those before them. A channel's products are added in four lanes, and then across.
#include "mve.h"

#if PRT_HAS_MVE_FLOATS
#include "../columns.h"
#include "floats.h"
#include "segments.h"

// The assembly knows the order of the fields.
typedef struct float_pixel {
  // These move on from four channels to the next.
  const float *bias;
  float *output;
  const float *weights;

  uint32_t bias_step;  // in bytes, like `apart`
  const float *output_end;
  const float *input;
  uint32_t apart;  // from one channel's weights to the next
  prt_mve_segments segments;
  prt_range_f32 bounds;
} float_pixel;

// clang-format off
#define SKIP_FLOAT_WEIGHTS(skip) \
  "add r2, " skip "\n add r3, " skip "\n add r4, " skip "\n add r5, " skip "\n"

PRT_MVE_ASSEMBLY static void run_float_channels(PRT_MVE_IN_R0 float_pixel *pixel) {
  __asm__(
      PRT_MVE_ENTER
      "  sub sp, #64\n"
      "  ldrd r1, r2, [r0, #56]\n"
      "  vdup.32 q6, r1\n"
      "  vdup.32 q7, r2\n"
      "  ldr r2, [r0, #8]\n"
      "  ldr r8, [r0, #28]\n"
      "  ldrd r10, r11, [r0, #36]\n"
      "1:ldrd r1, r12, [r0, #20]\n"
      "  vmov.i32 q0, #0\n"
      "  add r3, r2, r12\n"
      "  vmov.i32 q1, #0\n"
      "  add r4, r3, r12\n"
      "  vmov.i32 q2, #0\n"
      "  add r5, r4, r12\n"
      "  vmov.i32 q3, #0\n"
      "  ldr r6, [r0, #44]\n"
      "2:ldr r7, [r0, #32]\n"
      "3:wlstp.32 lr, r8, 6f\n"
      "4:vldrw.32 q4, [r1], #16\n"
      "  vldrw.32 q5, [r2], #16\n vfma.f32 q0, q4, q5\n"
      "  vldrw.32 q5, [r3], #16\n vfma.f32 q1, q4, q5\n"
      "  vldrw.32 q5, [r4], #16\n vfma.f32 q2, q4, q5\n"
      "  vldrw.32 q5, [r5], #16\n vfma.f32 q3, q4, q5\n"
      "  letp lr, 4b\n"
      "  subs r7, #1\n"
      "  cbz r7, 5f\n"
      "  add r1, r10\n"
      SKIP_FLOAT_WEIGHTS("r11")
      "  b 3b\n"
      "5:subs r6, #1\n"
      "  cbz r6, 6f\n"
      "  ldrd r7, lr, [r0, #48]\n"
      "  add r1, r7\n"
      SKIP_FLOAT_WEIGHTS("lr")
      "  b 2b\n"
      // Through memory, to transpose the four sums.
      "6:mov r7, sp\n"
      "  vstm r7, {d0-d7}\n"
      "  vld40.32 {q0, q1, q2, q3}, [r7]\n"
      "  vld41.32 {q0, q1, q2, q3}, [r7]\n"
      "  vld42.32 {q0, q1, q2, q3}, [r7]\n"
      "  vld43.32 {q0, q1, q2, q3}, [r7]\n"
      "  vadd.f32 q0, q0, q1\n"
      "  ldm r0, {r1, r3-r6}\n"
      "  vadd.f32 q2, q2, q3\n"
      "  vldrw.32 q4, [r1]\n"
      "  vadd.f32 q0, q0, q2\n"
      "  add r1, r5\n"
      "  vadd.f32 q0, q0, q4\n"
      "  add r4, r4, r12, lsl #2\n"
      PRT_MVE_FINISH_FLOATS("q0", "q6", "q7")
      "  vstrw.32 q0, [r3], #16\n"
      "  stm r0, {r1, r3, r4}\n"
      "  mov r2, r4\n"
      "  cmp r3, r6\n"
      "  bne 1b\n"
      "  add sp, #64\n"
      PRT_MVE_LEAVE);
}
// clang-format on

// `count` is a multiple of 4.
PRT_MVE_INLINE void run_floats_from(float_pixel *pixel, const float *weights, const float *bias,
                                    float *output, int32_t count) {
  static const float no_bias[PRT_LANES];
  pixel->weights = weights;
  pixel->bias = bias ? bias : no_bias;
  pixel->bias_step = bias ? PRT_VECTOR_BYTES : 0;
  pixel->output = output;
  pixel->output_end = output + count;
  run_float_channels(pixel);
}

// One channel at a time, in every lane.
static void run_few_floats(float_pixel *pixel, const float *weights, int32_t length,
                           const float *bias, float *output, int32_t count) {
  pixel->apart = 0;
  for (int32_t i = 0; i < count; i++) {
    float lanes[PRT_LANES];
    vstrwq_f32(lanes, vdupq_n_f32(bias ? bias[i] : 0));
    run_floats_from(pixel, weights + i * length, lanes, lanes, PRT_LANES);
    output[i] = lanes[0];
  }
}

static void run_float_pixel(const prt_conv *conv, const prt_window *window, ptrdiff_t at) {
  const int32_t depth = conv->input_channels / conv->groups;
  const int32_t channels = conv->output_channels / conv->groups;
  const int32_t length = prt_column_length(conv);
  const int32_t last = channels - PRT_LANES;
  float_pixel pixel;
  prt_mve_find_segments(window, depth, PRT_LANES, sizeof(float), sizeof(float), &pixel.segments);
  pixel.apart = (uint32_t)length * sizeof(float);
  pixel.bounds = conv->bounds;
  pixel.input = (const float *)conv->input + window->input;
  for (int32_t first = 0; first < conv->output_channels; first += channels, pixel.input += depth) {
    const float *weights = (const float *)conv->weights + window->weights + first * length;
    const float *bias = conv->bias ? (const float *)conv->bias + first : NULL;
    float *output = (float *)conv->output + at + first;
    if (last < 0) {
      run_few_floats(&pixel, weights, length, bias, output, channels);
      continue;
    }
    run_floats_from(&pixel, weights, bias, output, channels & ~(PRT_LANES - 1));
    if (channels % PRT_LANES)
      run_floats_from(&pixel, weights + last * length, bias ? bias + last : NULL, output + last,
                      PRT_LANES);
  }
}

void prt_mve_conv_f32(const prt_conv *conv, void *scratch) {
  (void)scratch;
  prt_for_each_window(conv, run_float_pixel);
}

#endif
