// Convolutions as matrix products, in tiles of three pixels by four output channels. The last four
// channels may overlap those before them.
#include "mve.h"

#if PRT_HAS_MVE
#include "../lead.h"
#include "dot_rows.h"
#include "gather.h"
#include "rescale.h"

enum { TILE_PIXELS = 3, BIASES_AT_ONCE = 2 * PRT_UNFOLDED_CHANNELS };

// Three pixels, across channels. The assembly loads each part at once, and knows the order.
typedef struct tile_row {
  const int8_t *weights;
  int32_t low, high;  // less the zero point
  int32_t overshoot;  // how far whole vectors reach past a column
  // For multiplying. A pixel's sums start from its share of the weights' zero point.
  struct {
    int32_t share;
    const int8_t *column;
  } pixels[TILE_PIXELS];
  int32_t shares[TILE_PIXELS];
  int32_t length;
  // For finishing. The pointers move on from tile to tile.
  int8_t *outputs[TILE_PIXELS];
  const int32_t *bias;
  const prt_scale *scales;
  int32_t jump;  // from where the loop over a channel ends to the next channel but two
  int32_t one;
  int32_t zero_point;
  int32_t scale_step;  // in bytes, for four channels
  const int32_t *bias_end;
} tile_row;

// clang-format off
// The channels at r7 and r11 times the three columns, into two lanes each of q0, q1 and q2.
#define MULTIPLY_TWO_CHANNELS(first, second)        \
  "  ldmdb r12, {r0-r6, r8, r10, lr}\n"             \
  "  dlstp.8 lr, lr\n"                              \
  "2:vldrb.8 q3, [r7], #16\n"                       \
  "  vldrb.8 q5, [r1], #16\n"                       \
  "  vmladava.s8 r0, q3, q5\n"                      \
  "  vldrb.8 q4, [r11], #16\n"                      \
  "  vmladava.s8 r6, q4, q5\n"                      \
  "  vldrb.8 q5, [r3], #16\n"                       \
  "  vmladava.s8 r2, q3, q5\n"                      \
  "  vmladava.s8 r8, q4, q5\n"                      \
  "  vldrb.8 q5, [r5], #16\n"                       \
  "  vmladava.s8 r4, q3, q5\n"                      \
  "  vmladava.s8 r10, q4, q5\n"                     \
  "  letp lr, 2b\n"                                 \
  "  vmov q0[" second "], q0[" first "], r0, r6\n"  \
  "  vmov q1[" second "], q1[" first "], r2, r8\n"  \
  "  vmov q2[" second "], q2[" first "], r4, r10\n"

#define STORE_TILE_PIXEL(values, output)   \
  "vmax.s32 " values ", " values ", q6\n"  \
  "vmin.s32 " values ", " values ", q7\n"  \
  "vadd.i32 " values ", " values ", r8\n"  \
  "vstrb.32 " values ", [" output "], #4\n"

#define FOR_EACH_TILE_PIXEL(step) step("q0") step("q1") step("q2")
#define ADD_TILE_BIAS(values) "vadd.i32 " values ", " values ", q5\n"

// `rescale` has the sums in q0 to q2, the multipliers in q3 and the shifts in q4.
#define FOR_EACH_TILE(rescale)            \
  PRT_MVE_ENTER                           \
  "  add r12, r0, #56\n"                  \
  "  ldr r7, [r0]\n"                      \
  "  ldrd r2, r3, [r0, #4]\n"             \
  "  vdup.32 q6, r2\n"                    \
  "  vdup.32 q7, r3\n"                    \
  "  ldr r0, [r12, #-4]\n"                \
  "  add r11, r7, r0, lsl #1\n"           \
  "1:" MULTIPLY_TWO_CHANNELS("0", "2")    \
  "  ldr r0, [r12, #-44]\n"               \
  "  sub r7, r0\n"                        \
  "  sub r11, r0\n"                       \
  MULTIPLY_TWO_CHANNELS("1", "3")         \
  "  ldm r12, {r0-r6, r8, r10, lr}\n"     \
  "  vldrw.32 q5, [r3], #16\n"            \
  FOR_EACH_TILE_PIXEL(ADD_TILE_BIAS)      \
  "  vld20.32 {q3, q4}, [r4]\n"           \
  "  add r7, r5\n"                        \
  "  vld21.32 {q3, q4}, [r4]\n"           \
  "  add r11, r5\n"                       \
  "  add r4, r10\n"                       \
  rescale                                 \
  STORE_TILE_PIXEL("q0", "r0")            \
  STORE_TILE_PIXEL("q1", "r1")            \
  STORE_TILE_PIXEL("q2", "r2")            \
  "  stm r12, {r0-r4}\n"                  \
  "  cmp r3, lr\n"                        \
  "  bne 1b\n"                            \
  PRT_MVE_LEAVE

#define RESCALE_TILE_PIXEL(values) PRT_MVE_RESCALE(values, "q3", "q4", "r6")

PRT_MVE_ASSEMBLY static void tiles_shifting_right(PRT_MVE_IN_R0 tile_row *row) {
  __asm__(FOR_EACH_TILE(FOR_EACH_TILE_PIXEL(RESCALE_TILE_PIXEL)));
}

#define RAISE_TILE_PIXEL(values)           \
  "vshl.s32 " values ", " values ", q5\n"  \
  "vqrdmulh.s32 " values ", " values ", q3\n"
#define LOWER_TILE_PIXEL(values)         \
  "vand q3, " values ", q4\n"            \
  "vqdmlah.s32 " values ", q3, r6\n"     \
  "vrshl.s32 " values ", " values ", q4\n"

// As prt_mve_rescale.
PRT_MVE_ASSEMBLY static void tiles_shifting_either_way(PRT_MVE_IN_R0 tile_row *row) {
  __asm__(FOR_EACH_TILE(
      "vmov.i32 q5, #0\n"
      "vmax.s32 q5, q5, q4\n"
      "vsub.i32 q4, q4, q5\n"
      FOR_EACH_TILE_PIXEL(RAISE_TILE_PIXEL)
      FOR_EACH_TILE_PIXEL(LOWER_TILE_PIXEL)));
}
// clang-format on

// Four channels or more, with the input's zero point in their bias.
typedef struct channel_block {
  int32_t first;
  int32_t count;
  const int32_t *bias;
} channel_block;

static void cross_image(const prt_conv *conv, channel_block block, int32_t output_step,
                        int8_t *scratch) {
  const int32_t length = prt_column_length(conv);
  const int32_t whole = block.count & ~(PRT_LANES - 1);
  const int32_t last = block.count - PRT_LANES;
  const int8_t *weights = (const int8_t *)conv->weights + block.first * length;
  prt_scale repeated[PRT_LANES];
  const prt_scale *scales = prt_mve_scales_for_lanes(conv, block.first, repeated, PRT_LANES);
  void (*const tiles)(tile_row *) =
      prt_mve_only_shifts_right(conv) ? tiles_shifting_right : tiles_shifting_either_way;
  tile_row row;
  row.low = conv->range.low - conv->range.zero_point;
  row.high = conv->range.high - conv->range.zero_point;
  row.overshoot = prt_mve_whole_vectors(length) - length;
  row.length = length;
  row.jump = 2 * length - row.overshoot;
  row.one = 1;
  row.zero_point = conv->range.zero_point;
  row.scale_step = conv->scale_step * PRT_LANES * (int32_t)sizeof *scales;
#pragma GCC unroll 3
  for (int32_t i = 0; i < TILE_PIXELS; i++) row.pixels[i].share = row.shares[i] = 0;
  prt_mve_gatherer gatherer;
  prt_mve_start_gathering(&gatherer, conv);
  int8_t *output = (int8_t *)conv->output + block.first;
  for (int32_t left = prt_output_pixels(conv); left > 0; left -= TILE_PIXELS) {
    prt_mve_next_three_columns(&gatherer, left, scratch, length, &row.pixels[0].column,
                               &row.pixels[1].column, &row.pixels[2].column);
    // The image's last pixel makes up the number.
    row.outputs[0] = output;
    row.outputs[1] = output += left > 1 ? output_step : 0;
    row.outputs[2] = output += left > 2 ? output_step : 0;
    output += left > 3 ? output_step : 0;
    for (int32_t i = 0; conv->weight_zero_point && i < TILE_PIXELS; i++)
      row.pixels[i].share = row.shares[i] = prt_mve_share_of(conv, row.pixels[i].column, length);
    row.weights = weights;
    row.bias = block.bias;
    row.bias_end = block.bias + whole;
    row.scales = scales;
    tiles(&row);
    if (whole == block.count) continue;
    for (int32_t i = 0; i < TILE_PIXELS; i++) row.outputs[i] -= whole - last;
    row.weights = weights + last * length;
    row.bias = block.bias + last;
    row.bias_end = block.bias + block.count;
    row.scales = scales + last * conv->scale_step;
    tiles(&row);
  }
}

// Apart, so that only a layer that needs this much stack takes it.
__attribute__((noinline)) static void cross_image_folding(const prt_conv *conv, int8_t *scratch) {
  const int32_t length = prt_column_length(conv);
  const int32_t channels = conv->output_channels;
  int32_t bias[BIASES_AT_ONCE];
  for (int32_t done = 0; done < channels; done += BIASES_AT_ONCE) {
    const int32_t first = prt_min(done, channels - PRT_LANES);
    const channel_block block = {first, prt_min(channels - first, BIASES_AT_ONCE), bias};
    const prt_mve_matrix weights = {(const int8_t *)conv->weights + first * length, block.count,
                                    length};
    prt_mve_add_row_totals(&weights, -conv->input_zero_point,
                           conv->bias ? (const int32_t *)conv->bias + first : NULL, bias);
    cross_image(conv, block, channels, scratch);
  }
}

bool prt_mve_takes_conv(const prt_conv *conv, bool has_scratch) {
  // A transposed one must write its rows in order, so it may cross the image only once.
  return prt_mve_has_columns(conv, has_scratch) && conv->output_channels >= PRT_LANES &&
         (conv->kind != PRT_CONV_TRANSPOSED || conv->output_channels <= BIASES_AT_ONCE);
}

void prt_mve_conv_s8(const prt_conv *conv, void *scratch) {
  const int32_t channels = conv->output_channels;
  if (conv->folded) {
    cross_image(conv, (channel_block){0, channels, conv->bias}, channels, scratch);
  } else {
    cross_image_folding(conv, scratch);
  }
}

#endif
