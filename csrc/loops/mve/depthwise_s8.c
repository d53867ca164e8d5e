// Depthwise convolutions in any window, a pixel at a time, in groups of sixteen or eight channels.
// The last group may overlap the one before it.
//
// Helium cannot multiply two vectors and add to a third. So the products of two taps are added in
// 16 bits, where a vector holds twice as many, and only then widened.
#include "mve.h"

#if PRT_HAS_MVE
#include "depthwise_runs.h"
#include "rescale.h"

enum { NARROW_GROUP = 8, WIDE_GROUP = 16, SMALL_WINDOW_TAPS = 9 };

// The assembly loads each part at once, and knows the order.
typedef struct depthwise_job {
  uint32_t scale_offsets[PRT_LANES];  // of every fourth channel of a wide group
  uint32_t window_step;
  int32_t channels;
  const int8_t *output_end;
  // For finishing.
  const prt_scale *scales;
  int32_t scale_step;  // in bytes
  int32_t zero_point, low, high;
  int32_t last_group;  // its first channel
  int8_t *output;
  int32_t one;
  // For summing.
  const int32_t *bias;
  const int8_t *weights;
  const prt_mve_tap *taps;
  int32_t odd_tap;
  int32_t pairs;
} depthwise_job;

// clang-format off
// The low and high halves of the 32-bit lanes of `products` are added to `even` and `odd`. The high
// half is that of a doubled product with 2^15, which is in r10.
#define ADD_WIDENED(even, odd, products)       \
  "vqdmlah.s32 " odd ", " products ", r10\n"   \
  "vmovlb.s16 " products ", " products "\n"    \
  "vadd.i32 " even ", " even ", " products "\n"

#define LOAD_TAP_WEIGHTS(load, to) load " " to ", [r2]\n add r2, r8\n"

// `start` has the bias in r1. `one_tap` has the input in r4, and `two_taps` in r4 and r6. `finish`
// has the scales in r1, and narrows the results to 16 bits, with no zero point yet. `store`
// has the zero point in r3, the bounds in r4 and r5, and the address in r2. All the while, r11 is
// the group's first channel, r12 the window, and r8 the number of channels.
#define FOR_EACH_CHANNEL_GROUP(size, start, one_tap, two_taps, finish, store)  \
  PRT_MVE_ENTER                                                                \
  "  ldm r1, {r2, r12, lr}\n"                                                  \
  "  ldr r1, [r1, #12]\n"                                                      \
  "  ldr r8, [r0, #20]\n"                                                      \
  "  mla r1, r1, r8, lr\n"                                                     \
  "  str r1, [r0, #24]\n"                                                      \
  "  add r0, #60\n"                                                            \
  "  str r2, [r0, #8]\n"                                                       \
  "  str lr, [r0, #-8]\n"                                                      \
  "  mov r10, #0x8000\n"                                                       \
  "1:mov r11, #0\n"                                                            \
  "2:ldm r0, {r1-r4, lr}\n"                                                    \
  "  add r1, r1, r11, lsl #2\n"                                                \
  start                                                                        \
  "  add r2, r11\n"                                                            \
  "  add r1, r12, r11\n"                                                       \
  "  cbz r4, 3f\n"                                                             \
  "  ldrd r4, r5, [r3], #8\n"                                                  \
  "  mla r4, r4, r1, r5\n"                                                     \
  one_tap                                                                      \
  "3:wls lr, lr, 5f\n"                                                         \
  "4:ldm r3!, {r4-r7}\n"                                                       \
  "  mla r4, r4, r1, r5\n"                                                     \
  "  mla r6, r6, r1, r7\n"                                                     \
  two_taps                                                                     \
  "  le lr, 4b\n"                                                              \
  "5:ldmdb r0, {r1-r7, lr}\n"                                                  \
  "  mla r1, r2, r11, r1\n"                                                    \
  finish                                                                       \
  "  add r2, r7, r11\n"                                                        \
  store                                                                        \
  "  add r11, #" size "\n"                                                     \
  "  cmp r11, r6\n"                                                            \
  "  ble 2b\n"                                                                 \
  "  cmp r11, r8\n"                                                            \
  "  mov r11, r6\n"                                                            \
  "  bne 2b\n"                                                                 \
  "  ldr r1, [r0, #-44]\n"                                                     \
  "  ldr r2, [r0, #-36]\n"                                                     \
  "  add r12, r1\n"                                                            \
  "  add r7, r8\n"                                                             \
  "  str r7, [r0, #-8]\n"                                                      \
  "  cmp r7, r2\n"                                                             \
  "  bne 1b\n"                                                                 \
  PRT_MVE_LEAVE

#define RESCALE_EVERY_FOURTH(sums, multiplier_at, shift_at)  \
  "vldrw.32 q4, [q7, #" multiplier_at "]\n"                  \
  "vldrw.32 q5, [q7, #" shift_at "]\n"                       \
  PRT_MVE_RESCALE(sums, "q4", "q5", "lr")

// Lane i of qk sums channel 4i + k.
PRT_MVE_ASSEMBLY static void run_wide_groups(PRT_MVE_IN_R0 void *job,
                                             __attribute__((unused)) const prt_mve_run *run) {
  __asm__(FOR_EACH_CHANNEL_GROUP(
      "16",

      "vld40.32 {q0, q1, q2, q3}, [r1]\n"
      "vld41.32 {q0, q1, q2, q3}, [r1]\n"
      "vld42.32 {q0, q1, q2, q3}, [r1]\n"
      "vld43.32 {q0, q1, q2, q3}, [r1]\n",

      "vldrb.8 q4, [r4]\n"
      LOAD_TAP_WEIGHTS("vldrb.8", "q5")
      "vmullb.s8 q6, q4, q5\n"
      ADD_WIDENED("q0", "q2", "q6")
      "vmullt.s8 q4, q4, q5\n"
      ADD_WIDENED("q1", "q3", "q4"),

      "vldrb.8 q4, [r4]\n"
      LOAD_TAP_WEIGHTS("vldrb.8", "q5")
      "vmullb.s8 q6, q4, q5\n"
      LOAD_TAP_WEIGHTS("vldrb.8", "q7")
      "vmullt.s8 q4, q4, q5\n"
      "vldrb.8 q5, [r6]\n"
      "vmullb.s8 q5, q5, q7\n"
      "vadd.i16 q6, q6, q5\n"
      "vldrb.8 q5, [r6]\n"
      "vmullt.s8 q5, q5, q7\n"
      "vadd.i16 q4, q4, q5\n"
      ADD_WIDENED("q0", "q2", "q6")
      ADD_WIDENED("q1", "q3", "q4"),

      "vldrw.32 q7, [r0, #-60]\n"
      "vadd.i32 q7, q7, r1\n"
      RESCALE_EVERY_FOURTH("q0", "0", "4")
      RESCALE_EVERY_FOURTH("q1", "8", "12")
      RESCALE_EVERY_FOURTH("q2", "16", "20")
      RESCALE_EVERY_FOURTH("q3", "24", "28")
      "vqmovnb.s32 q0, q0\n"
      "vqmovnt.s32 q0, q2\n"
      "vqmovnb.s32 q1, q1\n"
      "vqmovnt.s32 q1, q3\n",

      "vqadd.s16 q0, q0, r3\n"
      "vqmovnb.s16 q0, q0\n"
      "vqadd.s16 q1, q1, r3\n"
      "vqmovnt.s16 q0, q1\n"
      "vdup.8 q1, r4\n"
      "vmax.s8 q0, q0, q1\n"
      "vdup.8 q1, r5\n"
      "vmin.s8 q0, q0, q1\n"
      "vstrb.8 q0, [r2]\n"));
}

// q0 sums the even channels, and q1 the odd.
PRT_MVE_ASSEMBLY static void run_narrow_groups(PRT_MVE_IN_R0 void *job,
                                               __attribute__((unused)) const prt_mve_run *run) {
  __asm__(FOR_EACH_CHANNEL_GROUP(
      "8",

      "vld20.32 {q0, q1}, [r1]\n"
      "vld21.32 {q0, q1}, [r1]\n",

      "vldrb.s16 q4, [r4]\n"
      LOAD_TAP_WEIGHTS("vldrb.s16", "q5")
      "vmul.i16 q4, q4, q5\n"
      ADD_WIDENED("q0", "q1", "q4"),

      "vldrb.s16 q4, [r4]\n"
      LOAD_TAP_WEIGHTS("vldrb.s16", "q5")
      "vmul.i16 q4, q4, q5\n"
      "vldrb.s16 q6, [r6]\n"
      LOAD_TAP_WEIGHTS("vldrb.s16", "q7")
      "vmul.i16 q6, q6, q7\n"
      "vadd.i16 q4, q4, q6\n"
      ADD_WIDENED("q0", "q1", "q4"),

      "vld40.32 {q4, q5, q6, q7}, [r1]\n"
      "vld41.32 {q4, q5, q6, q7}, [r1]\n"
      "vld42.32 {q4, q5, q6, q7}, [r1]\n"
      "vld43.32 {q4, q5, q6, q7}, [r1]\n"
      PRT_MVE_RESCALE("q0", "q4", "q5", "lr")
      PRT_MVE_RESCALE("q1", "q6", "q7", "lr")
      "vqmovnb.s32 q0, q0\n"
      "vqmovnt.s32 q0, q1\n",

      "vqadd.s16 q0, q0, r3\n"
      "vdup.16 q1, r4\n"
      "vmax.s16 q0, q0, q1\n"
      "vdup.16 q1, r5\n"
      "vmin.s16 q0, q0, q1\n"
      "vstrb.16 q0, [r2]\n"));
}
// clang-format on

// Two products fit 16 bits unless all four factors are -128.
static bool pairs_fit(const prt_conv *conv) {
  const int32_t count = (conv->y.taps * conv->x.taps - 1) * conv->output_channels;
  const int8_t *first = conv->weights;
  const int8_t *second = first + conv->output_channels;
  int32_t least = 0;
  __asm__(
      "  wlstp.8 lr, %[count], 2f\n"
      "1:vldrb.8 q0, [%[first]], #16\n"
      "  vldrb.8 q1, [%[second]], #16\n"
      "  vmax.s8 q0, q0, q1\n"
      "  vminv.s8 %[least], q0\n"
      "  letp lr, 1b\n"
      "2:"
      : [least] "+&r"(least), [first] "+&r"(first), [second] "+&r"(second)
      : [count] "r"(count)
      : "q0", "q1", "lr", "memory");
  return least > INT8_MIN;
}

// Sums must wrap, and ADD_WIDENED would saturate.
static bool sums_fit(const prt_conv *conv) {
  const int32_t *bias = conv->bias;
  uint32_t largest = 0;
  __asm__(
      "  dlstp.32 lr, %[count]\n"
      "1:vldrw.32 q0, [%[bias]], #16\n"
      "  vmaxav.s32 %[largest], q0\n"
      "  letp lr, 1b\n"
      : [largest] "+&r"(largest), [bias] "+&r"(bias)
      : [count] "r"(conv->output_channels)
      : "q0", "lr", "memory");
  return largest < 1U << 30;
}

static bool suits_groups(const prt_conv *conv) {
  return conv->folded && conv->output_channels == conv->input_channels &&
         conv->output_channels >= NARROW_GROUP && prt_mve_only_shifts_right(conv) &&
         pairs_fit(conv) && sums_fit(conv);
}

static void run_in_groups(prt_mve_runs *runs) {
  const prt_conv *conv = runs->conv;
  const int32_t taps = conv->y.taps * conv->x.taps;
  const bool wide = conv->output_channels >= WIDE_GROUP;
  prt_scale repeated[NARROW_GROUP];
  depthwise_job job;
  job.scales = prt_mve_scales_for_lanes(conv, 0, repeated, NARROW_GROUP);
  job.scale_step = conv->scale_step * (int32_t)sizeof(prt_scale);
  vstrwq_u32(job.scale_offsets, vmulq_n_u32(vidupq_n_u32(0, 4), (uint32_t)job.scale_step));
  job.window_step = runs->window_step;
  job.channels = conv->output_channels;
  job.zero_point = conv->range.zero_point;
  job.low = conv->range.low;
  job.high = conv->range.high;
  job.last_group = job.channels - (wide ? WIDE_GROUP : NARROW_GROUP);
  job.one = 1;
  job.bias = conv->bias;
  job.weights = conv->weights;
  job.odd_tap = taps % 2;
  job.pairs = taps / 2;
  prt_mve_for_each_run(runs, wide ? run_wide_groups : run_narrow_groups, &job);
}

bool prt_mve_takes_depthwise(const prt_conv *conv, bool has_scratch) {
  (void)has_scratch;
  return conv->scales && conv->y.taps * conv->x.taps <= PRT_MVE_MOST_TAPS;
}

static void run_with_tables(const prt_conv *conv, prt_mve_tap *tables, int32_t room) {
  prt_mve_runs runs;
  prt_mve_start_runs(&runs, conv, tables, room);
  (suits_groups(conv) ? run_in_groups : prt_mve_depthwise_in_strips)(&runs);
}

// These two are apart, so that only a large window takes much stack.
__attribute__((noinline)) static void run_small_window(const prt_conv *conv) {
  prt_mve_tap tables[3 * SMALL_WINDOW_TAPS];
  run_with_tables(conv, tables, 3 * SMALL_WINDOW_TAPS);
}

__attribute__((noinline)) static void run_large_window(const prt_conv *conv) {
  prt_mve_tap tables[PRT_MVE_MOST_TAPS];
  run_with_tables(conv, tables, PRT_MVE_MOST_TAPS);
}

void prt_mve_depthwise_s8(const prt_conv *conv, void *scratch) {
  (void)scratch;
  (conv->y.taps * conv->x.taps <= SMALL_WINDOW_TAPS ? run_small_window : run_large_window)(conv);
}

#endif
