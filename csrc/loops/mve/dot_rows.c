#include "mve.h"

#if PRT_HAS_MVE
#include "../row_sums.h"
#include "assembly.h"
#include "dot_rows.h"

// Groups of four rows. The assembly knows the order of the fields.
typedef struct row_groups {
  const int8_t *rows[PRT_LANES];
  const int32_t *starts;
  int32_t *sums;
  int32_t jump;  // from where a row's loop ends to the row four further on
  const int32_t *sums_end;
  const int8_t *vector;
  int32_t length;
} row_groups;

// clang-format off
#define FOR_EACH_ROW_GROUP(start, multiply)  \
  "  push {r4-r8, r10, r11, lr}\n"           \
  "  mov r12, r0\n"                          \
  "  ldm r12!, {r1, r3, r5, r7, r8, r10}\n"  \
  "  ldrd r11, lr, [r12, #8]\n"              \
  "1:" start                                 \
  multiply                                   \
  "  stm r10!, {r0, r2, r4, r6}\n"           \
  "  ldm r12, {r0, r2, r11, lr}\n"           \
  "  add r1, r0\n"                           \
  "  add r3, r0\n"                           \
  "  add r5, r0\n"                           \
  "  add r7, r0\n"                           \
  "  cmp r10, r2\n"                          \
  "  bne 1b\n"                               \
  "  pop {r4-r8, r10, r11, pc}\n"

#define DOT_ONE_VECTOR                                       \
  "  vldrb.8 q0, [r11], #16\n"                               \
  "  vldrb.8 q1, [r1], #16\n vmladava.s8 r0, q0, q1\n"       \
  "  vldrb.8 q1, [r3], #16\n vmladava.s8 r2, q0, q1\n"       \
  "  vldrb.8 q1, [r5], #16\n vmladava.s8 r4, q0, q1\n"       \
  "  vldrb.8 q1, [r7], #16\n vmladava.s8 r6, q0, q1\n"

PRT_MVE_ASSEMBLY static void dot_groups(PRT_MVE_IN_R0 const row_groups *groups) {
  __asm__(FOR_EACH_ROW_GROUP(
      "ldm r8!, {r0, r2, r4, r6}\n",
      "  dlstp.8 lr, lr\n"
      "2:" DOT_ONE_VECTOR
      "  letp lr, 2b\n"));
}

enum { UNROLLED_BYTES = 64 };

// For a length that is a multiple of UNROLLED_BYTES, and is given in those.
PRT_MVE_ASSEMBLY static void dot_groups_unrolled(PRT_MVE_IN_R0 const row_groups *groups) {
  __asm__(FOR_EACH_ROW_GROUP(
      "ldm r8!, {r0, r2, r4, r6}\n",
      "2:" DOT_ONE_VECTOR DOT_ONE_VECTOR DOT_ONE_VECTOR DOT_ONE_VECTOR
      "  le lr, 2b\n"));
}

// It has no use for the starts or the vector.
PRT_MVE_ASSEMBLY static void total_groups(PRT_MVE_IN_R0 const row_groups *groups) {
  __asm__(FOR_EACH_ROW_GROUP(
      "movs r0, #0\n movs r2, #0\n movs r4, #0\n movs r6, #0\n",
      "  dlstp.8 lr, lr\n"
      "2:vldrb.8 q0, [r1], #16\n vaddva.s8 r0, q0\n"
      "  vldrb.8 q0, [r3], #16\n vaddva.s8 r2, q0\n"
      "  vldrb.8 q0, [r5], #16\n vaddva.s8 r4, q0\n"
      "  vldrb.8 q0, [r7], #16\n vaddva.s8 r6, q0\n"
      "  letp lr, 2b\n"));
}
// clang-format on

// `groups` comes with its starts, sums, vector and length.
static void run_row_groups(const prt_mve_matrix *matrix, row_groups *groups,
                           void (*loop)(const row_groups *)) {
  const int32_t length = matrix->length;
  const int32_t rest = matrix->rows & (PRT_LANES - 1);
  const int32_t whole = matrix->rows - rest;
  int32_t *const sums = groups->sums + whole;
  if (whole) {
#pragma GCC unroll 4
    for (int32_t i = 0; i < PRT_LANES; i++) groups->rows[i] = matrix->values + i * length;
    groups->jump = PRT_LANES * length - prt_mve_whole_vectors(length);
    groups->sums_end = sums;
    loop(groups);
  }
  if (!rest) return;
  // The last row makes up the number.
  int32_t last_sums[PRT_LANES];
  const mve_pred16_t lanes = vctp32q((uint32_t)rest);
#pragma GCC unroll 4
  for (int32_t i = 0; i < PRT_LANES; i++)
    groups->rows[i] = matrix->values + (whole + prt_min(i, rest - 1)) * length;
  vstrwq_s32(last_sums, vldrwq_z_s32(groups->starts + whole, lanes));
  groups->starts = groups->sums = last_sums;
  groups->jump = 0;
  groups->sums_end = last_sums + PRT_LANES;
  loop(groups);
  vstrwq_p_s32(sums, vldrwq_s32(last_sums), lanes);
}

void prt_mve_dot_rows(const prt_mve_matrix *matrix, const int8_t *vector, const int32_t *starts,
                      int32_t *sums) {
  const bool unrolled = matrix->length % UNROLLED_BYTES == 0;
  row_groups groups;
  groups.starts = starts;
  groups.sums = sums;
  groups.vector = vector;
  groups.length = unrolled ? matrix->length / UNROLLED_BYTES : matrix->length;
  run_row_groups(matrix, &groups, unrolled ? dot_groups_unrolled : dot_groups);
}

void prt_mve_add_row_totals(const prt_mve_matrix *matrix, int32_t factor, const int32_t *starts,
                            int32_t *sums) {
  if (factor) {
    row_groups groups;
    groups.starts = groups.sums = sums;
    groups.vector = NULL;
    groups.length = matrix->length;
    run_row_groups(matrix, &groups, total_groups);
  }
  for (int32_t done = 0; done < matrix->rows; done += PRT_LANES) {
    const mve_pred16_t lanes = vctp32q((uint32_t)(matrix->rows - done));
    int32x4_t values = starts ? vldrwq_z_s32(starts + done, lanes) : vdupq_n_s32(0);
    if (factor) values = vmlaq_n_s32(values, vldrwq_z_s32(sums + done, lanes), factor);
    vstrwq_p_s32(sums + done, values, lanes);
  }
}

int32_t prt_mve_sum_rows(const prt_row_sums *work) {
  if (!work->rows || !work->depth) return 0;
  const prt_mve_matrix matrix = {work->weights, work->rows, work->depth};
  prt_mve_add_row_totals(&matrix, -work->zero_point, NULL, work->sums);
  prt_mve_dot_rows(&matrix, work->vector, work->sums, work->sums);
  return work->rows;
}

#endif
