// int8 arithmetic on rows whose inputs are consecutive or repeated.
#include "mve.h"

#if PRT_HAS_MVE
#include "../portable/portable.h"
#include "assembly.h"

enum { ADD_HEADROOM = 20, REPEATED_AT_ONCE = 128 };

// The assembly loads the first part at once, and knows the order. The arrays are for a, b and the
// output.
typedef struct binary_job {
  const int8_t *a;
  const int8_t *b;
  int8_t *output;
  int32_t offsets[3];  // from the zero points
  int32_t multipliers[3];
  int32_t ones[3];  // for PRT_MVE_RESCALE
  int32_t count;

  int32_t right_shifts[3];
  int32_t low, high;  // less the zero point
  int32_t a_left_shift, left_shift;
} binary_job;

// clang-format off
#define SPREAD_BINARY_FIELD(to, at) "ldr r1, [r0, #" at "]\n vdup.32 " to ", r1\n"

// `start` fills q3 and q7. `operation` turns q0 and q1 into steps from the zero point, in q0.
#define MAP_BYTE_ROW(start, operation)  \
  PRT_MVE_ENTER                         \
  SPREAD_BINARY_FIELD("q2", "52")       \
  SPREAD_BINARY_FIELD("q4", "60")       \
  SPREAD_BINARY_FIELD("q5", "64")       \
  SPREAD_BINARY_FIELD("q6", "68")       \
  start                                 \
  "  ldm r0, {r0-r8, r10-r12, lr}\n"    \
  "  dlstp.32 lr, lr\n"                 \
  "1:vldrb.s32 q0, [r0], #4\n"          \
  "  vldrb.s32 q1, [r1], #4\n"          \
  operation                             \
  "  vmax.s32 q0, q0, q5\n"             \
  "  vmin.s32 q0, q0, q6\n"             \
  "  vadd.i32 q0, q0, r5\n"             \
  "  vstrb.32 q0, [r2], #4\n"           \
  "  letp lr, 1b\n"                     \
  PRT_MVE_LEAVE

#define COMBINE_AT_ONE_SCALE(combine)                           \
  MAP_BYTE_ROW(                                                 \
      SPREAD_BINARY_FIELD("q3", "56") "vmov.i32 q7, #0x100000\n", \
      "vmlas.u32 q0, q7, r3\n"                                  \
      PRT_MVE_RESCALE("q0", "r6", "q2", "r10")                  \
      "vmlas.u32 q1, q7, r4\n"                                  \
      PRT_MVE_RESCALE("q1", "r7", "q3", "r11")                  \
      combine " q0, q0, q1\n"                                   \
      PRT_MVE_RESCALE("q0", "r8", "q4", "r12"))

PRT_MVE_ASSEMBLY static void add_bytes(PRT_MVE_IN_R0 const binary_job *job) {
  __asm__(COMBINE_AT_ONE_SCALE("vadd.i32"));
}

PRT_MVE_ASSEMBLY static void subtract_bytes(PRT_MVE_IN_R0 const binary_job *job) {
  __asm__(COMBINE_AT_ONE_SCALE("vsub.i32"));
}

#define SPREAD_LEFT_SHIFTS SPREAD_BINARY_FIELD("q3", "72") SPREAD_BINARY_FIELD("q7", "76")
#define LESS_ZERO_POINTS "vadd.i32 q0, q0, r3\n vadd.i32 q1, q1, r4\n"
#define RESCALED_PRODUCT(to)          \
  LESS_ZERO_POINTS                    \
  "vmul.i32 " to ", q0, q1\n"         \
  "vshl.s32 " to ", " to ", q7\n"     \
  PRT_MVE_RESCALE(to, "r8", "q4", "r12")

PRT_MVE_ASSEMBLY static void multiply_bytes(PRT_MVE_IN_R0 const binary_job *job) {
  __asm__(MAP_BYTE_ROW(SPREAD_LEFT_SHIFTS, RESCALED_PRODUCT("q0")));
}

PRT_MVE_ASSEMBLY static void prelu_bytes(PRT_MVE_IN_R0 const binary_job *job) {
  __asm__(MAP_BYTE_ROW(
      SPREAD_LEFT_SHIFTS,
      RESCALED_PRODUCT("q1")
      "vcmp.s32 ge, q0, zr\n"
      "vshl.s32 q0, q0, q3\n"
      PRT_MVE_RESCALE("q0", "r6", "q2", "r10")
      "vpsel q0, q0, q1\n"));
}

PRT_MVE_ASSEMBLY static void larger_bytes(PRT_MVE_IN_R0 const binary_job *job) {
  __asm__(MAP_BYTE_ROW("", LESS_ZERO_POINTS "vmax.s32 q0, q0, q1\n"));
}

PRT_MVE_ASSEMBLY static void smaller_bytes(PRT_MVE_IN_R0 const binary_job *job) {
  __asm__(MAP_BYTE_ROW("", LESS_ZERO_POINTS "vmin.s32 q0, q0, q1\n"));
}
// clang-format on

PRT_MVE_INLINE void set_binary_scale(binary_job *job, int index, prt_scale scale) {
  job->multipliers[index] = scale.multiplier;
  job->ones[index] = scale.shift < 0;
  job->right_shifts[index] = prt_min(scale.shift, 0);
}

// One input repeats a value, and is read from a buffer of copies.
static void map_with_copies(binary_job *job, const prt_row *row, void (*loop)(const binary_job *)) {
  int8_t copies[REPEATED_AT_ONCE];
  const int8x16_t values = vdupq_n_s8(*(row->a_step ? job->b : job->a));
  for (int32_t i = 0; i < prt_min(row->count, REPEATED_AT_ONCE); i += PRT_VECTOR_BYTES)
    vstrbq_s8(copies + i, values);
  for (int32_t done = 0; done < row->count; done += job->count) {
    job->a = row->a_step ? (const int8_t *)row->a + done : copies;
    job->b = row->b_step ? (const int8_t *)row->b + done : copies;
    job->output = (int8_t *)row->output + done;
    job->count = prt_min(row->count - done, REPEATED_AT_ONCE);
    loop(job);
  }
}

// The inputs gain `headroom` bits. False if the row's steps do not suit.
static bool map_byte_row(const prt_binary_s8_attrs *attrs, const prt_row *row, int32_t headroom,
                         void (*loop)(const binary_job *)) {
  if ((row->a_step | row->b_step) != 1 || !row->count) return false;
  binary_job job;
  job.a = row->a;
  job.b = row->b;
  job.output = row->output;
  job.offsets[0] = attrs->a_zero_point * -(1 << headroom);
  job.offsets[1] = attrs->b_zero_point * -(1 << headroom);
  job.offsets[2] = attrs->range.zero_point;
  set_binary_scale(&job, 0, attrs->a_scale);
  set_binary_scale(&job, 1, attrs->b_scale);
  set_binary_scale(&job, 2, attrs->scale);
  job.count = row->count;
  job.low = attrs->range.low - attrs->range.zero_point;
  job.high = attrs->range.high - attrs->range.zero_point;
  job.a_left_shift = prt_max(attrs->a_scale.shift, 0);
  job.left_shift = prt_max(attrs->scale.shift, 0);
  if (row->a_step == row->b_step) {
    loop(&job);
  } else {
    map_with_copies(&job, row, loop);
  }
  return true;
}

void prt_mve_add_s8(const prt_binary_s8_attrs *add, const prt_row *row) {
  // The kernel has made sure that the inputs' scales do not shift to the left.
  if (add->scale.shift > 0 ||
      !map_byte_row(add, row, ADD_HEADROOM,
                    add->kind == PRT_BINARY_SUBTRACT ? subtract_bytes : add_bytes))
    prt_add_s8_portable(add, row);
}

bool prt_mve_binary_s8(const prt_binary_s8_attrs *attrs, const prt_row *row) {
  static void (*const loops[])(const binary_job *) = {[PRT_BINARY_MULTIPLY] = multiply_bytes,
                                                      [PRT_BINARY_MAXIMUM] = larger_bytes,
                                                      [PRT_BINARY_MINIMUM] = smaller_bytes,
                                                      [PRT_BINARY_PRELU] = prelu_bytes};
  return map_byte_row(attrs, row, 0, loops[attrs->kind]);
}

#endif
