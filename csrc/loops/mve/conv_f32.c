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
  const uint8_t *weights;

  uint32_t bias_step;  // in bytes, like the other steps
  const float *output_end;
  const float *input;
  uint32_t apart;  // from one channel's weights to the next
  prt_mve_segments segments;
  prt_range_f32 bounds;
  const float *scales;  // of int8 weights; it moves on too
  uint32_t scale_step;
} float_pixel;

// clang-format off
#define SKIP_FLOAT_WEIGHTS(skip) \
  "add r2, " skip "\n add r3, " skip "\n add r4, " skip "\n add r5, " skip "\n"

// `load` widens four weights into q5, and `scale` may change the totals in q0. At 6, the four sums
// are transposed through memory.
#define FOR_EACH_FOUR_FLOATS(load, scale)     \
  PRT_MVE_ENTER                               \
  "  sub sp, #64\n"                           \
  "  ldrd r1, r2, [r0, #56]\n"                \
  "  vdup.32 q6, r1\n"                        \
  "  vdup.32 q7, r2\n"                        \
  "  ldr r2, [r0, #8]\n"                      \
  "  ldr r8, [r0, #28]\n"                     \
  "  ldrd r10, r11, [r0, #36]\n"              \
  "1:ldrd r1, r12, [r0, #20]\n"               \
  "  vmov.i32 q0, #0\n"                       \
  "  add r3, r2, r12\n"                       \
  "  vmov.i32 q1, #0\n"                       \
  "  add r4, r3, r12\n"                       \
  "  vmov.i32 q2, #0\n"                       \
  "  add r5, r4, r12\n"                       \
  "  vmov.i32 q3, #0\n"                       \
  "  ldr r6, [r0, #44]\n"                     \
  "2:ldr r7, [r0, #32]\n"                     \
  "3:wlstp.32 lr, r8, 6f\n"                   \
  "4:vldrw.32 q4, [r1], #16\n"                \
  load("r2") "vfma.f32 q0, q4, q5\n"          \
  load("r3") "vfma.f32 q1, q4, q5\n"          \
  load("r4") "vfma.f32 q2, q4, q5\n"          \
  load("r5") "vfma.f32 q3, q4, q5\n"          \
  "  letp lr, 4b\n"                           \
  "  subs r7, #1\n"                           \
  "  cbz r7, 5f\n"                            \
  "  add r1, r10\n"                           \
  SKIP_FLOAT_WEIGHTS("r11")                   \
  "  b 3b\n"                                  \
  "5:subs r6, #1\n"                           \
  "  cbz r6, 6f\n"                            \
  "  ldrd r7, lr, [r0, #48]\n"                \
  "  add r1, r7\n"                            \
  SKIP_FLOAT_WEIGHTS("lr")                    \
  "  b 2b\n"                                  \
  "6:mov r7, sp\n"                            \
  "  vstm r7, {d0-d7}\n"                      \
  "  vld40.32 {q0, q1, q2, q3}, [r7]\n"       \
  "  vld41.32 {q0, q1, q2, q3}, [r7]\n"       \
  "  vld42.32 {q0, q1, q2, q3}, [r7]\n"       \
  "  vld43.32 {q0, q1, q2, q3}, [r7]\n"       \
  "  vadd.f32 q0, q0, q1\n"                   \
  "  ldm r0, {r1, r3-r6}\n"                   \
  "  vadd.f32 q2, q2, q3\n"                   \
  "  vldrw.32 q4, [r1]\n"                     \
  "  vadd.f32 q0, q0, q2\n"                   \
  "  add r1, r5\n"                            \
  scale                                       \
  "  vadd.f32 q0, q0, q4\n"                   \
  "  add r4, r4, r12, lsl #2\n"               \
  PRT_MVE_FINISH_FLOATS("q0", "q6", "q7")     \
  "  vstrw.32 q0, [r3], #16\n"                \
  "  stm r0, {r1, r3, r4}\n"                  \
  "  mov r2, r4\n"                            \
  "  cmp r3, r6\n"                            \
  "  bne 1b\n"                                \
  "  add sp, #64\n"                           \
  PRT_MVE_LEAVE

#define LOAD_FLOAT_WEIGHTS(from) "vldrw.32 q5, [" from "], #16\n"
// The number is `vcvtb.f32.f16 q5, q5`, which the GNU assembler that comes with GCC 12 gets wrong.
#define LOAD_HALF_WEIGHTS(from) "vldrh.u32 q5, [" from "], #8\n .inst.w 0xFE3FAE0B\n"
#define LOAD_BYTE_WEIGHTS(from) "vldrb.s32 q5, [" from "], #4\n vcvt.f32.s32 q5, q5\n"

PRT_MVE_ASSEMBLY static void with_float_weights(PRT_MVE_IN_R0 float_pixel *pixel) {
  __asm__(FOR_EACH_FOUR_FLOATS(LOAD_FLOAT_WEIGHTS, ""));
}

PRT_MVE_ASSEMBLY static void with_half_weights(PRT_MVE_IN_R0 float_pixel *pixel) {
  __asm__(FOR_EACH_FOUR_FLOATS(LOAD_HALF_WEIGHTS, ""));
}

PRT_MVE_ASSEMBLY static void with_byte_weights(PRT_MVE_IN_R0 float_pixel *pixel) {
  __asm__(FOR_EACH_FOUR_FLOATS(
      LOAD_BYTE_WEIGHTS,
      "ldrd r2, r7, [r0, #64]\n"
      "vldrw.32 q5, [r2]\n"
      "add r2, r7\n"
      "vmul.f32 q0, q0, q5\n"
      "str r2, [r0, #64]\n"));
}
// clang-format on

// The convolution comes first, so that a loop over its windows can find the rest.
typedef struct float_layer {
  prt_conv conv;
  void (*loop)(float_pixel *pixel);
  uint32_t weight_size;
  const float *scales;  // NULL, or one for each channel, or with no step four copies of the one
  int32_t scale_step;
} float_layer;

// `count` channels from `first` on, a multiple of 4. `weights` are the window's, in channel 0.
PRT_MVE_INLINE void run_float_channels(const float_layer *layer, float_pixel *pixel,
                                       const uint8_t *weights, float *output, int32_t first,
                                       int32_t count) {
  static const float no_bias[PRT_LANES];
  pixel->weights = weights + (uint32_t)first * pixel->apart;
  pixel->bias = layer->conv.bias ? (const float *)layer->conv.bias + first : no_bias;
  pixel->scales = layer->scale_step ? layer->scales + first : layer->scales;
  pixel->output = output + first;
  pixel->output_end = pixel->output + count;
  layer->loop(pixel);
}

// In every lane.
static float run_one_float_channel(const float_layer *layer, float_pixel *pixel,
                                   const uint8_t *weights, int32_t channel) {
  const float *bias = layer->conv.bias;
  const uint32_t apart = pixel->apart;
  float values[PRT_LANES];
  float scales[PRT_LANES];
  vstrwq_f32(values, vdupq_n_f32(bias ? bias[channel] : 0));
  vstrwq_f32(scales, vdupq_n_f32(layer->scales ? layer->scales[channel * layer->scale_step] : 0));
  pixel->weights = weights + (uint32_t)channel * apart;
  pixel->bias = pixel->output = values;
  pixel->scales = scales;
  pixel->output_end = values + PRT_LANES;
  pixel->apart = 0;
  layer->loop(pixel);
  pixel->apart = apart;
  return values[0];
}

static void run_float_pixel(const prt_conv *conv, const prt_window *window, ptrdiff_t at) {
  const float_layer *layer = (const float_layer *)conv;
  const int32_t depth = conv->input_channels / conv->groups;
  const int32_t channels = conv->output_channels / conv->groups;
  const uint8_t *weights =
      (const uint8_t *)conv->weights + (uint32_t)window->weights * layer->weight_size;
  float *output = (float *)conv->output + at;
  float_pixel pixel;
  prt_mve_find_segments(window, depth, PRT_LANES, sizeof(float), layer->weight_size,
                        &pixel.segments);
  pixel.apart = (uint32_t)prt_column_length(conv) * layer->weight_size;
  pixel.bias_step = conv->bias ? PRT_VECTOR_BYTES : 0;
  pixel.scale_step = (uint32_t)layer->scale_step * PRT_VECTOR_BYTES;
  pixel.bounds = conv->bounds;
  pixel.input = (const float *)conv->input + window->input;
  for (int32_t first = 0; first < conv->output_channels; first += channels, pixel.input += depth) {
    if (channels < PRT_LANES) {
      for (int32_t channel = first; channel < first + channels; channel++)
        output[channel] = run_one_float_channel(layer, &pixel, weights, channel);
      continue;
    }
    run_float_channels(layer, &pixel, weights, output, first, channels & ~(PRT_LANES - 1));
    if (channels % PRT_LANES)
      run_float_channels(layer, &pixel, weights, output, first + channels - PRT_LANES, PRT_LANES);
  }
}

void prt_mve_conv_f32(const prt_conv *conv, void *scratch) {
  (void)scratch;
  const float_layer layer = {*conv, with_float_weights, sizeof(float), NULL, 0};
  prt_for_each_window(&layer.conv, run_float_pixel);
}

bool prt_mve_conv_f32_compact(const prt_conv *conv, const prt_compact_weights *weights) {
  if (conv->kind == PRT_CONV_DEPTHWISE || (weights->scales && weights->zero_point)) return false;
  float_layer layer = {*conv, with_half_weights, sizeof(uint16_t), NULL, 0};
  float copies[PRT_LANES];
  layer.conv.weights = weights->values;
  if (weights->scales) {
    vstrwq_f32(copies, vdupq_n_f32(*weights->scales));
    layer.loop = with_byte_weights;
    layer.weight_size = sizeof(int8_t);
    layer.scales = weights->scale_step ? weights->scales : copies;
    layer.scale_step = weights->scale_step;
  }
  prt_for_each_window(&layer.conv, run_float_pixel);
  return true;
}

#endif
