#include "mve.h"

#if PRT_HAS_MVE
#include "rescale.h"

enum { ADD_HEADROOM = 20 };

// The assembly loads the first part at once, and knows the order. The arrays are for the two
// inputs and the output.
typedef struct add_job {
  const int8_t *a;
  const int8_t *b;
  int8_t *output;
  int32_t offsets[3];  // the inputs' zero points, raised and negated, and the output's
  int32_t multipliers[3];
  int32_t ones[3];  // for PRT_MVE_RESCALE
  int32_t count;
  int32_t shifts[3];
  int32_t low, high;  // less the zero point
} add_job;

// clang-format off
#define SPREAD_ADD_FIELD(to, at) "ldr r1, [r0, #" at "]\n vdup.32 " to ", r1\n"

#define ADD_ROW(combine)                          \
  PRT_MVE_ENTER                                   \
  SPREAD_ADD_FIELD("q2", "52")                    \
  SPREAD_ADD_FIELD("q3", "56")                    \
  SPREAD_ADD_FIELD("q4", "60")                    \
  SPREAD_ADD_FIELD("q5", "64")                    \
  SPREAD_ADD_FIELD("q6", "68")                    \
  "  vmov.i32 q7, #0x100000\n"                    \
  "  ldm r0, {r0-r8, r10-r12, lr}\n"              \
  "  dlstp.32 lr, lr\n"                           \
  "1:vldrb.s32 q0, [r0], #4\n"                    \
  "  vmlas.u32 q0, q7, r3\n"                      \
  PRT_MVE_RESCALE("q0", "r6", "q2", "r10")        \
  "  vldrb.s32 q1, [r1], #4\n"                    \
  "  vmlas.u32 q1, q7, r4\n"                      \
  PRT_MVE_RESCALE("q1", "r7", "q3", "r11")        \
  combine " q0, q0, q1\n"                         \
  PRT_MVE_RESCALE("q0", "r8", "q4", "r12")        \
  "  vmax.s32 q0, q0, q5\n"                       \
  "  vmin.s32 q0, q0, q6\n"                       \
  "  vadd.i32 q0, q0, r5\n"                       \
  "  vstrb.32 q0, [r2], #4\n"                     \
  "  letp lr, 1b\n"                               \
  PRT_MVE_LEAVE

PRT_MVE_ASSEMBLY static void add_consecutive(PRT_MVE_IN_R0 const add_job *job) {
  __asm__(ADD_ROW("vadd.i32"));
}

PRT_MVE_ASSEMBLY static void subtract_consecutive(PRT_MVE_IN_R0 const add_job *job) {
  __asm__(ADD_ROW("vsub.i32"));
}
// clang-format on

static void add_quickly(const prt_binary_s8_attrs *add, const prt_row *row) {
  const add_job job = {row->a,
                       row->b,
                       row->output,
                       {add->a_zero_point * -(1 << ADD_HEADROOM),
                        add->b_zero_point * -(1 << ADD_HEADROOM), add->range.zero_point},
                       {add->a_scale.multiplier, add->b_scale.multiplier, add->scale.multiplier},
                       {add->a_scale.shift < 0, add->b_scale.shift < 0, add->scale.shift < 0},
                       row->count,
                       {add->a_scale.shift, add->b_scale.shift, add->scale.shift},
                       add->range.low - add->range.zero_point,
                       add->range.high - add->range.zero_point};
  (add->kind == PRT_BINARY_SUBTRACT ? subtract_consecutive : add_consecutive)(&job);
}

PRT_MVE_INLINE int32x4_t scaled_input(const int8_t *input, int32_t step, mve_pred16_t lanes,
                                      int32_t zero_point, prt_mve_scales scales) {
  const uint32x4_t offsets = vmulq_n_u32(vidupq_n_u32(0, 1), (uint32_t)step);
  const int32x4_t values = vldrbq_gather_offset_z_s32(input, offsets, lanes);
  return prt_mve_rescale(vshlq_n_s32(vsubq_n_s32(values, zero_point), ADD_HEADROOM), scales);
}

static void add_with_steps(const prt_binary_s8_attrs *given, const prt_row *given_row) {
  const prt_binary_s8_attrs add = *given;
  const prt_row row = *given_row;
  const prt_mve_scales a_scales = prt_mve_spread_scale(add.a_scale);
  const prt_mve_scales b_scales = prt_mve_spread_scale(add.b_scale);
  const prt_mve_scales scales = prt_mve_spread_scale(add.scale);
  const prt_mve_range range = prt_mve_spread_range(add.range);
  const int32_t sign = add.kind == PRT_BINARY_SUBTRACT ? -1 : 1;
  for (int32_t left = row.count; left > 0; left -= PRT_LANES) {
    const int32_t i = row.count - left;
    const mve_pred16_t lanes = vctp32q((uint32_t)left);
    int32x4_t a = scaled_input((const int8_t *)row.a + i * row.a_step, row.a_step, lanes,
                               add.a_zero_point, a_scales);
    int32x4_t b = scaled_input((const int8_t *)row.b + i * row.b_step, row.b_step, lanes,
                               add.b_zero_point, b_scales);
    int32x4_t sums = prt_mve_rescale(vmlaq_n_s32(a, b, sign), scales);
    vstrbq_p_s32((int8_t *)row.output + i, prt_mve_finish(sums, range), lanes);
  }
}

void prt_mve_add_s8(const prt_binary_s8_attrs *add, const prt_row *row) {
  const bool shifts_left = add->a_scale.shift > 0 || add->b_scale.shift > 0 || add->scale.shift > 0;
  const bool consecutive = row->a_step == 1 && row->b_step == 1 && row->count;
  (consecutive && !shifts_left ? add_quickly : add_with_steps)(add, row);
}

#endif
