// Every inner loop against the reference loop, on seeded odd shapes and extreme values. On Linux
// each buffer touches a guard page; on a board, bytes around it are checked instead.
#include "../../csrc/core/call.h"
#include "../../csrc/loops/avx512/avx512.h"
#include "../../csrc/loops/compact.h"
#include "../../csrc/loops/lead.h"
#include "../../csrc/loops/mve/mve.h"
#include "../../csrc/loops/neon/neon.h"
#include "../../csrc/loops/portable/portable.h"
#include "../../csrc/loops/row_sums.h"
#include "../../csrc/loops/tables.h"
#include "check.h"

#if defined(__linux__) || defined(__APPLE__) || defined(_WIN32)
#define HAS_GUARD_PAGES
#include "host/guarded.h"
enum { ROOM = 1 << 18, GUARD = 1 << 16, ROUNDS = 1500, MOST_SIDE = 13, MOST_CHANNELS = 50 };
#ifdef __x86_64__
enum { MOST_PRODUCTS = 200000 };
#else
enum { MOST_PRODUCTS = 30000 };  // the others are usually emulated
#endif
#elif defined(__ARM_ARCH_6M__)
enum { ROOM = 1536, GUARD = 16, ROUNDS = 300, MOST_SIDE = 7, MOST_CHANNELS = 12 };
enum { MOST_PRODUCTS = 5000 };
#else
enum { ROOM = 1 << 15, GUARD = 64, ROUNDS = 300, MOST_SIDE = 9, MOST_CHANNELS = 40 };
enum { MOST_PRODUCTS = 20000 };
#endif

enum { INPUT, WEIGHTS, BIAS, SCALES, EXPECTED, OUTPUT, SCRATCH, PACKED, BUFFERS };
enum { BOARD_BUFFERS = PACKED, CANARY = 0x5A };

static uint32_t seed;
static uint8_t *starts[BUFFERS];
static size_t sizes[BUFFERS];

static int32_t between(int32_t low, int32_t high) {
  seed = seed * 1664525U + 1013904223U;
  return low + (int32_t)((seed >> 8) % (uint32_t)(high - low + 1));
}

static bool one_in(int32_t count) { return between(1, count) == 1; }
static int32_t any_s8(void) { return one_in(3) ? (one_in(2) ? -128 : 127) : between(-128, 127); }
static int32_t any_s32(void) {
  const uint32_t high = (uint32_t)between(0, 0xFFFF);
  return (int32_t)(high << 16 | (uint32_t)between(0, 0xFFFF));
}

static void *buffer(int which, size_t bytes, size_t alignment) {
#ifdef HAS_GUARD_PAGES
  static uint8_t *rooms[BUFFERS];
  const size_t room = (size_t)ROOM * 64;
  if (!rooms[which]) rooms[which] = guarded_memory(room, GUARD);
  starts[which] = rooms[which] + (one_in(4) ? 0 : (room - bytes) / alignment * alignment);
#else
  static _Alignas(8) uint8_t rooms[BOARD_BUFFERS][ROOM + 2 * GUARD + 8];
  // Where any address will do, it is an odd one.
  starts[which] = rooms[which] + GUARD + (alignment == 1);
  memset(rooms[which], CANARY, bytes + 2 * GUARD + 1);
#endif
  sizes[which] = bytes;
  return memset(starts[which], CANARY, bytes);
}

static bool intact(int which) {
#ifndef HAS_GUARD_PAGES
  for (size_t i = 0; starts[which] && i < GUARD; i++) {
    if (starts[which][sizes[which] + i] != CANARY || (starts[which] - GUARD)[i] != CANARY)
      return false;
  }
#endif
  (void)which;
  return true;
}

// Floats are small multiples of 1/8, whose sums are exact in any order.
static void *values(int which, int32_t count, bool quantized) {
  void *data = buffer(which, (size_t)count * (quantized ? 1 : 4), 8);
  int32_t constant = one_in(12) ? any_s8() : 0;
  for (int32_t i = 0; i < count; i++) {
    if (quantized) ((int8_t *)data)[i] = (int8_t)(constant ? constant : any_s8());
    if (!quantized) ((float *)data)[i] = (float)between(-16, 16) / 8;
  }
  return data;
}

// Of the outputs of a table's last loop, which every build has, so that builds can be compared.
static uint32_t digest;

static bool starts_as_expected(bool quantized) {
  if (!intact(OUTPUT) || !intact(SCRATCH)) return false;
  if (quantized) return memcmp(starts[OUTPUT], starts[EXPECTED], sizes[EXPECTED]) == 0;
  for (size_t i = 0; i < sizes[EXPECTED] / 4; i++) {
    if (((const float *)starts[OUTPUT])[i] != ((const float *)starts[EXPECTED])[i]) return false;
  }
  return true;
}

static bool same_output(bool quantized) {
  for (size_t i = 0; i < sizes[EXPECTED]; i++) digest = digest * 31 + starts[EXPECTED][i];
  return starts_as_expected(quantized);
}

static prt_range_s8 any_range(void) {
  prt_range_s8 range = {any_s8(), -128, 127};
  if (one_in(2)) range.low = one_in(2) ? range.zero_point : between(-128, 0);
  if (one_in(3)) range.high = between(range.low, 127);
  return range;
}

static prt_scale any_scale(int32_t usual_shift, bool wild) {
  if (wild)
    return (prt_scale){one_in(2) ? any_s32() & INT32_MAX : INT32_MAX * between(0, 1),
                       one_in(2) ? between(-31, 30) : between(-2, 2)};
  // A power of two makes ties, where the roundings show.
  return (prt_scale){one_in(3) ? 1 << 30 : (any_s32() & INT32_MAX) | 1 << 30,
                     usual_shift + between(-2, 2)};
}

static prt_axis any_axis(prt_conv_kind kind, int32_t taps, bool plain) {
  prt_axis axis = {between(1, MOST_SIDE), 0, taps, plain || one_in(2) ? 1 : between(1, 3), 1, 0};
  if (!plain && kind != PRT_CONV_TRANSPOSED && one_in(4)) axis.dilation = between(2, 3);
  int32_t span = (taps - 1) * axis.dilation + 1;
  int32_t after = 0;
  if (!one_in(3)) after = axis.padding = (span - 1) / 2;
  if (!plain && one_in(3)) {
    axis.padding = between(0, span + 1);
    after = between(0, span + 1);
  }
  axis.output = kind == PRT_CONV_TRANSPOSED
                    ? (axis.input - 1) * axis.stride + span - axis.padding + after - 1
                    : (axis.input + axis.padding + after - span) / axis.stride + 1;
  axis.output = prt_max(axis.output, 1);
  return axis;
}

// Along either axis, with a window of any length.
static void make_sequence(prt_conv *conv) {
  const prt_axis unit = {1, 1, 1, 1, 1, 0};
  const prt_axis axis = any_axis(conv->kind, between(1, one_in(8) ? 110 : 12), false);
  const bool along_x = one_in(2);
  conv->y = along_x ? unit : axis;
  conv->x = along_x ? axis : unit;
}

// As most converters make them: they are never -128, which some loops must avoid.
static void make_symmetric(int8_t *weights, int32_t count) {
  for (int32_t i = 0; i < count; i++) weights[i] = (int8_t)prt_max(weights[i], -INT8_MAX);
}

static int32_t any_channels(void) {
  if (one_in(16)) return between(1, one_in(2) ? 3 : 4 * MOST_CHANNELS);
  return one_in(2) ? between(1, MOST_CHANNELS) : 4 << between(0, 3);
}

// Some of the plain ones come out transposed, since one table has the loops of both.
static bool draw_conv(prt_conv *conv, prt_conv_kind kind, bool quantized) {
  const bool depthwise = kind == PRT_CONV_DEPTHWISE;
  const bool strided = kind == PRT_CONV_TRANSPOSED;
  if (kind == PRT_CONV_PLAIN && one_in(5)) kind = PRT_CONV_TRANSPOSED;
  int32_t square = one_in(2) ? (!depthwise && one_in(2) ? 1 : 3) : 0;
  bool plain = one_in(3);
  *conv = (prt_conv){.kind = kind,
                     .quantized = quantized,
                     .batches = one_in(4) ? 2 : 1,
                     .groups = one_in(6) ? between(2, 3) : 1};
  conv->y = any_axis(kind, square ? square : between(1, 5), plain);
  conv->x = any_axis(kind, square ? square : between(1, 5), plain);
  if (strided && (conv->y.stride == 1 || conv->x.stride > conv->x.taps)) return false;
  if (!strided && one_in(6)) make_sequence(conv);
  bool dense = kind == PRT_CONV_PLAIN && one_in(4);
  if (dense) {
    conv->batches = 1;
    int32_t rows = one_in(2) ? 1 : between(1, 7);
    conv->y = (prt_axis){1, 1, 1, 1, 1, 0};
    conv->x = (prt_axis){rows, rows, 1, 1, 1, 0};
  }
  int32_t depth = depthwise ? 1 : dense ? between(1, one_in(20) ? 9000 : 150) : any_channels();
  if (depthwise) conv->groups = any_channels();
  conv->input_channels = depth * conv->groups;
  int32_t channels = conv->output_channels = conv->groups * (!depthwise  ? any_channels()
                                                             : one_in(5) ? between(2, 3)
                                                                         : 1);
  int32_t inputs = conv->batches * conv->y.input * conv->x.input * conv->input_channels;
  int32_t outputs = conv->batches * conv->y.output * conv->x.output * channels;
  int32_t weights = conv->y.taps * conv->x.taps * depth * channels;
  int32_t width = quantized ? 1 : 4;
  if (prt_max(prt_max(inputs, outputs), prt_max(weights, channels * 8)) * width > ROOM ||
      (int64_t)outputs * weights / channels > MOST_PRODUCTS || prt_conv_scratch_bytes(conv) > ROOM)
    return false;
  conv->input = values(INPUT, inputs, quantized);
  conv->weights = values(WEIGHTS, weights, quantized);
  conv->bias = one_in(6) ? NULL : values(BIAS, channels, false);
  conv->output = buffer(EXPECTED, (size_t)outputs * (size_t)width, 8);
  conv->bounds = (prt_range_f32){one_in(2) ? 0.0F : -1e30F, one_in(2) ? 6.0F : 1e30F};
  if (!quantized) return true;
  if (!one_in(3)) make_symmetric((int8_t *)starts[WEIGHTS], weights);
  bool wild = one_in(6);
  prt_scale *scales = buffer(SCALES, (size_t)channels * sizeof *scales, 8);
  for (int32_t i = 0; i < channels; i++) {
    scales[i] = any_scale(one_in(8) ? -3 : -9, wild);
    if (conv->bias)
      ((int32_t *)starts[BIAS])[i] = wild && one_in(3) ? any_s32() : between(-20000, 20000);
  }
  conv->scales = scales;
  conv->scale_step = !one_in(4);
  conv->input_zero_point = any_s8();
  conv->weight_zero_point = one_in(10) ? any_s8() : 0;
  conv->range = any_range();
  if (one_in(16) && outputs * 4 <= ROOM) {
    conv->scales = NULL;
    conv->output = buffer(EXPECTED, (size_t)outputs * 4, 8);
  }
  conv->folded = conv->bias && !conv->weight_zero_point && kind != PRT_CONV_TRANSPOSED && one_in(2);
  return true;
}

#if PRT_HAS_TILINGS
static void *guarded_scratch(packrt_heap *heap, size_t bytes, size_t alignment) {
  (void)heap;
  return buffer(SCRATCH, bytes, alignment);
}

static void release_nothing(packrt_heap *heap, void *block) { (void)heap, (void)block; }

// Three shares, one after the other.
static packrt_status in_thirds(packrt_pool *pool, packrt_call *call, packrt_task task,
                               void *closure, int count) {
  (void)pool, (void)count;
  for (int index = 0; index < 3; index++) PACKRT_TRY(task(call, index, 3, closure));
  return PACKRT_OK;
}

static bool run_tiled(const prt_tiling *tiling, const prt_conv *conv) {
  size_t bytes = prt_tiled_bytes(tiling, conv);
  if (!bytes) return false;
  const void *packed = prt_tiled_pack(tiling, conv, buffer(PACKED, bytes, 64));
  packrt_heap heap = {guarded_scratch, release_nothing, NULL};
  packrt_pool pool = {3, in_thirds, NULL};
  packrt_scratch scratch;
  prt_scratch_init(&scratch, &heap, 8);
  packrt_call call = {.scratch = &scratch, .pool = one_in(2) ? &pool : NULL};
  return prt_tiled_run(&call, packed, conv->input, conv->output) == PACKRT_OK;
}
#endif

// False if the loop declines.
static bool run_conv(const prt_conv_loop *loop, prt_conv conv) {
  conv.output = buffer(OUTPUT, sizes[EXPECTED], 8);
#if PRT_HAS_TILINGS
  if (loop->tiling) return run_tiled(loop->tiling, &conv);
#endif
  size_t bytes = prt_conv_scratch_bytes(&conv);
  void *scratch = bytes && !one_in(8) ? buffer(SCRATCH, bytes, 8) : NULL;
  if (!prt_runs_on_stored_weights(loop, &conv, scratch != NULL)) return false;
  loop->run(&conv, scratch);
  return true;
}

// Puts a copy of the input `lead` bytes into a new output buffer, and returns it. NULL if there is
// no lead, or no room.
static const void *input_ahead_of_output(size_t lead) {
  const size_t bytes =
      lead + sizes[INPUT] > sizes[EXPECTED] ? lead + sizes[INPUT] : sizes[EXPECTED];
  if (!lead || bytes > ROOM) return NULL;
  return memcpy((uint8_t *)buffer(OUTPUT, bytes, 8) + lead, starts[INPUT], sizes[INPUT]);
}

// Runs a loop on stored weights again, with the output running into the input. False if it may not.
static bool run_conv_overlapped(const prt_conv_loop *loop, prt_conv conv, int32_t width) {
  size_t lead = prt_conv_lead(&conv, width);
  if (lead && conv.kind == PRT_CONV_PLAIN && one_in(3)) lead += 4 * (size_t)between(1, 60);
  size_t bytes = prt_conv_scratch_bytes(&conv);
  void *scratch = bytes && !one_in(8) ? buffer(SCRATCH, bytes, 8) : NULL;
  conv.input = input_ahead_of_output(lead);
  conv.output = starts[OUTPUT];
  conv.overlapped = true;
  if (!conv.input || !prt_runs_on_stored_weights(loop, &conv, scratch != NULL)) return false;
  loop->run(&conv, scratch);
  return true;
}

// Skips the reference itself, and loops that this CPU lacks. The message then names loop and round.
static bool begin(const prt_loop_name *id) {
  if (!prt_usable(id) || strcmp(id->name, "reference") == 0) return false;
  digest = 0;
  test_print(id->name);
  test_print(": ");
  return true;
}

static void start_round(const prt_loop_name *id, int round) {
  seed = (uint32_t)round * 2654435761U;
  packrt_error_set(&error, PACKRT_OK);
  packrt_error_append(&error, "%s, round %d", id->name, round);
}

// Tilings get their input aside, a dense layer needs its input to the end, and one loop declines.
static bool never_overlaps(const prt_conv_loop *loop) {
  const char *name = loop->id.name;
  const size_t length = strlen(name);
  return loop->tiling || (length > 5 && strcmp(name + length - 5, "dense") == 0) ||
         strcmp(name, "avx2 direct") == 0;
}

static void check_convs(const prt_conv_loop *loop, prt_conv_kind kind, bool quantized) {
  const bool asymmetric =
      loop == prt_conv_s8_asymmetric_loops || loop == prt_depthwise_s8_asymmetric_loops;
  for (; loop->id.name; loop++) {
    if (!begin(&loop->id)) continue;
    int accepted = 0;
    int overlapped = 0;
    for (int round = 0; round < ROUNDS; round++) {
      start_round(&loop->id, round);
      prt_conv conv;
      while (!draw_conv(&conv, kind, quantized)) continue;
      if (asymmetric && !conv.folded) conv.weight_zero_point = any_s8();
      if (!run_conv(loop, conv)) continue;
      (quantized ? prt_conv_s8_reference : prt_conv_f32_reference)(&conv);
      CHECK(same_output(quantized));
      accepted++;
      if (!run_conv_overlapped(loop, conv, quantized ? 1 : 4)) continue;
      CHECK(starts_as_expected(quantized));
      overlapped++;
    }
    CHECK(accepted >= 20);
    CHECK(overlapped >= 5 || never_overlaps(loop));
  }
}

static int32_t count_weights(const prt_conv *conv) {
  return conv->y.taps * conv->x.taps * (conv->input_channels / conv->groups) *
         conv->output_channels;
}

// Takes the shapes of a float32 convolution, whose buffers are large enough.
static void draw_conv_s16(prt_conv *conv) {
  while (!draw_conv(conv, one_in(3) ? PRT_CONV_DEPTHWISE : PRT_CONV_PLAIN, false)) continue;
  const int32_t inputs = conv->batches * conv->y.input * conv->x.input * conv->input_channels;
  const size_t channels = (size_t)conv->output_channels;
  const bool lowest = one_in(8);
  int16_t *input = buffer(INPUT, (size_t)inputs * 2, 2);
  int8_t *weights = buffer(WEIGHTS, (size_t)count_weights(conv), 1);
  int64_t *bias = buffer(BIAS, channels * 8, 8);
  prt_scale *scales = buffer(SCALES, channels * sizeof *scales, 8);
  for (int32_t i = 0; i < inputs; i++) input[i] = (int16_t)(lowest ? INT16_MIN : any_s32());
  for (int32_t i = 0; i < count_weights(conv); i++)
    weights[i] = (int8_t)(lowest ? INT8_MIN : any_s8());
  for (size_t i = 0; i < channels; i++) {
    bias[i] = between(-20000, 20000);
    scales[i] = any_scale(lowest ? -22 : -10, false);
  }
  conv->input = input;
  conv->weights = weights;
  conv->bias = conv->bias ? bias : NULL;
  conv->wide_bias = one_in(2);
  conv->scales = scales;
  conv->scale_step = !one_in(4);
  conv->range = (prt_range_s8){0, one_in(2) ? 0 : INT16_MIN, INT16_MAX};
  conv->output = buffer(EXPECTED, sizes[EXPECTED] / 2, 8);
}

static void conv_s16(void) {
  for (const prt_conv_loop *loop = prt_conv_s16_loops; loop->id.name; loop++) {
    if (!begin(&loop->id)) continue;
    int accepted = 0;
    for (int round = 0; round < ROUNDS / 2; round++) {
      start_round(&loop->id, round);
      prt_conv conv;
      draw_conv_s16(&conv);
      if (!run_conv(loop, conv)) continue;
      prt_conv_s16_reference(&conv);
      accepted++;
      CHECK(same_output(true));
      if (run_conv_overlapped(loop, conv, 2)) CHECK(starts_as_expected(true));
    }
    CHECK(accepted == ROUNDS / 2 || (accepted > ROUNDS / 3 && strcmp(loop->id.name, "mve") == 0));
  }
}

// To the bit, against the portable loop on weights that are widened here.
static void conv_f32_compact(void) {
  const prt_loop_name id = {"portable", NULL};
  for (int round = 0, rounds = begin(&id) ? ROUNDS / 2 : 0; round < rounds; round++) {
    start_round(&id, round);
    prt_conv conv;
    while (!draw_conv(&conv, one_in(3) ? PRT_CONV_DEPTHWISE : PRT_CONV_PLAIN, false)) continue;
    const int32_t count = count_weights(&conv);
    const int32_t channels = conv.output_channels;
    const float *scales = values(SCALES, channels, false);
    int8_t *stored = buffer(SCRATCH, (size_t)count, 1);
    const prt_compact_weights weights = {stored, scales, one_in(2), any_s8()};
    for (int32_t i = 0; i < count; i++) {
      int32_t channel = conv.kind == PRT_CONV_DEPTHWISE ? i % channels : i / (count / channels);
      stored[i] = (int8_t)any_s8();
      ((float *)starts[WEIGHTS])[i] =
          scales[channel * weights.scale_step] * (float)(stored[i] - weights.zero_point);
    }
    prt_conv_f32_portable(&conv, NULL);
    conv.output = buffer(OUTPUT, sizes[EXPECTED], 8);
    prt_conv_f32_compact(&conv, &weights);
    CHECK(same_output(true));
  }
}

#if PRT_HAS_AVX2
// With inputs of any digits and size, against sums in double. The bound is a few float roundings of
// the sum of the products' magnitudes.
static void compact_dense(void) {
  if (!prt_cpu_has_avx2()) return;
  for (int round = 0; round < ROUNDS / 2; round++) {
    start_round(&(prt_loop_name){"compact dense", NULL}, round);
    const int32_t depth = between(8, one_in(20) ? 5000 : 200);
    const int32_t rows = between(8, MOST_CHANNELS);
    float *input = buffer(INPUT, (size_t)depth * 4, 4);
    float size = 1e-35F;
    for (int32_t steps = between(0, 11); steps; steps--) size *= 1e5F;
    for (int32_t i = 0; i < depth; i++) input[i] = one_in(5) ? 0 : (float)any_s32() * size;
    int8_t *stored = values(WEIGHTS, rows * depth, true);
    if (one_in(8)) {
      // An input that dwarfs the others, and that no output uses.
      input[0] = size * 1e15F;
      for (int32_t row = 0; row < rows; row++) stored[row * depth] = 0;
    }
    const bool has_nan = one_in(20);
    if (has_nan) input[depth - 1] = __builtin_nanf("");
    const prt_compact_weights weights = {stored, values(SCALES, rows, false), one_in(2), 0};
    const float *bias = one_in(3) ? NULL : values(BIAS, rows, false);
    float *output = buffer(OUTPUT, (size_t)rows * 4, 4);
    const prt_conv conv = {.input_channels = depth,
                           .output_channels = rows,
                           .input = input,
                           .bias = bias,
                           .output = output,
                           .bounds = {-1, __builtin_inff()}};
    prt_avx2_dense_f32_compact(&conv, &weights);
    for (int32_t row = 0; row < rows; row++) {
      double sum = bias ? bias[row] : 0;
      double magnitudes = __builtin_fabs(sum);
      for (int32_t i = 0; i < depth; i++) {
        const double product =
            (double)input[i] * stored[row * depth + i] * weights.scales[row * weights.scale_step];
        sum += product;
        magnitudes += __builtin_fabs(product);
      }
      CHECK(has_nan ? output[row] != output[row]
                    : __builtin_fabs(output[row] - (sum < -1 ? -1 : sum)) <= 2e-6 * magnitudes);
    }
  }
}
#endif

static void check_pools(const prt_pool_loop *loop, bool quantized) {
  for (; loop->id.name; loop++) {
    for (int round = 0, rounds = begin(&loop->id) ? ROUNDS / 4 : 0; round < rounds; round++) {
      start_round(&loop->id, round);
      prt_pool2d pool = {.average = one_in(2),
                         .batches = between(1, 2),
                         .channels = any_channels(),
                         .range = any_range(),
                         .bounds = {-1, 1.5F}};
      pool.range.zero_point = 0;
      for (int i = 0; i < 2; i++) {
        prt_axis *axis = i ? &pool.x : &pool.y;
        *axis = (prt_axis){between(1, MOST_SIDE), 0, between(1, 6), between(1, 3), 1, 0};
        axis->padding = between(0, axis->taps - 1);
        axis->output = between(1, (axis->input + axis->padding - 1) / axis->stride + 1);
      }
      int32_t inputs = pool.batches * pool.y.input * pool.x.input * pool.channels;
      size_t bytes = (size_t)(pool.batches * pool.y.output * pool.x.output * pool.channels) *
                     (quantized ? 1 : 4);
      if (inputs * (quantized ? 1 : 4) > ROOM || bytes > ROOM) continue;
      pool.input = values(INPUT, inputs, quantized);
      pool.output = buffer(EXPECTED, bytes, 8);
      (quantized ? prt_pool_s8_reference : prt_pool_f32_reference)(&pool);
      pool.output = buffer(OUTPUT, bytes, 8);
      loop->run(&pool);
      CHECK(same_output(quantized));
      pool.input = input_ahead_of_output(prt_pool_lead(&pool, quantized ? 1 : 4));
      if (!pool.input) continue;
      pool.output = starts[OUTPUT];
      loop->run(&pool);
      CHECK(starts_as_expected(quantized));
    }
  }
}

static void add_s8(void) {
  for (const prt_add_loop *loop = prt_add_s8_loops; loop->id.name; loop++) {
    for (int round = 0, rounds = begin(&loop->id) ? ROUNDS : 0; round < rounds; round++) {
      start_round(&loop->id, round);
      prt_binary_s8_attrs add = {between(PRT_BINARY_ADD, PRT_BINARY_SUBTRACT),
                                 any_s8(),
                                 any_s8(),
                                 {0, 0},
                                 {0, 0},
                                 any_scale(-19, one_in(6)),
                                 any_range()};
      add.a_scale = any_scale(-1, one_in(6));
      add.b_scale = one_in(2) ? (prt_scale){1 << 30, 0} : any_scale(-3, one_in(6));
      add.a_scale.shift = prt_min(add.a_scale.shift, 0);
      add.b_scale.shift = prt_min(add.b_scale.shift, 0);
      prt_row row = {.a_step = one_in(5) ? between(0, 2) : 1,
                     .b_step = one_in(4) ? between(0, 2) : 1,
                     .count = between(1, one_in(4) ? 700 : 70)};
      row.a = values(INPUT, (row.count - 1) * row.a_step + 1, true);
      row.b = values(WEIGHTS, (row.count - 1) * row.b_step + 1, true);
      row.output = buffer(EXPECTED, (size_t)row.count, 1);
      prt_add_s8_reference(&add, &row);
      row.output = buffer(OUTPUT, (size_t)row.count, 1);
      loop->run(&add, &row);
      CHECK(same_output(true));
      const bool over_a = one_in(2);
      if ((over_a ? row.a_step : row.b_step) != 1) continue;
      const void **overwritten = over_a ? &row.a : &row.b;
      *overwritten = memcpy(row.output, *overwritten, (size_t)row.count);
      loop->run(&add, &row);
      CHECK(starts_as_expected(true));
    }
  }
}

static void check_row_sums(int32_t (*sum_first_rows)(const prt_row_sums *)) {
  int32_t checked = 0;
  for (int round = 0; round < ROUNDS; round++) {
    prt_row_sums work = {.zero_point = any_s8(), .rows = between(1, MOST_CHANNELS)};
    work.depth = between(0, prt_min(one_in(4) ? 600 : 40, ROOM / work.rows));
    work.vector = values(INPUT, work.depth, true);
    work.weights = values(WEIGHTS, work.rows * work.depth, true);
    work.sums = buffer(OUTPUT, (size_t)work.rows * 4, 4);
    const int32_t done = sum_first_rows(&work);
    CHECK(intact(OUTPUT));
    for (int32_t row = 0; row < done; row++) {
      int32_t sum = 0;
      for (int32_t i = 0; i < work.depth; i++)
        sum += (work.vector[i] - work.zero_point) * work.weights[row * work.depth + i];
      CHECK(work.sums[row] == sum);
    }
    checked += done;
  }
  CHECK(checked >= ROUNDS);
}

static int32_t sum_every_row(const prt_row_sums *work) {
  prt_sum_rows(work);
  return work->rows;
}

static void row_sums(void) {
  check_row_sums(sum_every_row);
#if PRT_HAS_AVX512
  // On such a CPU, nothing else reaches this loop.
  if (prt_cpu_has_avx512()) check_row_sums(prt_avx2_sum_rows);
#endif
}

#if PRT_HAS_MVE || PRT_HAS_NEON || PRT_HAS_AVX2
#include "byte_loops.h"
#endif
#if PRT_HAS_MVE
#include "helium_loops.h"
#endif

static void conv_s8(void) { check_convs(prt_conv_s8_loops, PRT_CONV_PLAIN, true); }
static void transposed_s8(void) {
  static const prt_conv_loop phases[] = {
      {{"phases", NULL}, NULL, prt_takes_phases, prt_transposed_s8_by_phases},
      {{NULL, NULL}, NULL, NULL, NULL}};
  check_convs(phases, PRT_CONV_TRANSPOSED, true);
}
static void depthwise_s8(void) { check_convs(prt_depthwise_s8_loops, PRT_CONV_DEPTHWISE, true); }
static void conv_s8_asymmetric(void) {
  check_convs(prt_conv_s8_asymmetric_loops, PRT_CONV_PLAIN, true);
}
static void depthwise_s8_asymmetric(void) {
  check_convs(prt_depthwise_s8_asymmetric_loops, PRT_CONV_DEPTHWISE, true);
}
static void conv_f32(void) { check_convs(prt_conv_f32_loops, PRT_CONV_PLAIN, false); }
static void depthwise_f32(void) { check_convs(prt_depthwise_f32_loops, PRT_CONV_DEPTHWISE, false); }
static void pool_s8(void) { check_pools(prt_pool_s8_loops, true); }
static void pool_f32(void) { check_pools(prt_pool_f32_loops, false); }

static void run_table(const char *name, void (*check)(void)) {
  test_run(name, check);
  packrt_error_set(&error, PACKRT_OK);
  packrt_error_append(&error, "digest %x\n", (unsigned)digest);
  test_print(error.message);
}

int main(void) {
  run_table("conv_s8", conv_s8);
  run_table("transposed_s8", transposed_s8);
  run_table("depthwise_s8", depthwise_s8);
  run_table("conv_s8_asymmetric", conv_s8_asymmetric);
  run_table("depthwise_s8_asymmetric", depthwise_s8_asymmetric);
  run_table("conv_s16", conv_s16);
  run_table("conv_f32_compact", conv_f32_compact);
  run_table("conv_f32", conv_f32);
  run_table("depthwise_f32", depthwise_f32);
  run_table("pool_s8", pool_s8);
  run_table("pool_f32", pool_f32);
  run_table("add_s8", add_s8);
  test_run("row_sums", row_sums);
#if PRT_HAS_AVX2
  test_run("compact_dense", compact_dense);
#endif
#if PRT_HAS_MVE || PRT_HAS_NEON || PRT_HAS_AVX2
  test_run("byte_rows", byte_rows);
  test_run("byte_tables", byte_tables);
#endif
#if PRT_HAS_MVE
  run_helium_tests();
#endif
  return failures != 0;
}
