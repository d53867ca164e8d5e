#include "dsp.h"

#if PRT_HAS_DSP
#include "four_rows.h"
#include "registers.h"

// The assembly copies this to its stack, and loads several words at once, so their order is fixed.
typedef struct rows_job {
  const int32_t *starts;
  uint32_t skipped;  // the bytes of unrolled code that the first turn leaves out
  const prt_pair *vector;
  const int8_t *weights;
  int32_t row_length;
  int32_t *sums;
  const int32_t *sums_end;
  int32_t starts_step;  // in bytes, for four rows
  const prt_pair *vector_end;
} rows_job;

enum { ROW_GROUPS_UNROLLED = 8, ROW_GROUP_CODE_BYTES = 84 };

// r5 walks the vector, r6 the first two rows and lr the other two, and r7 is a row's length. The
// sums are r8, r10, r11 and r12.
// clang-format off
#define MULTIPLY_ROW(word, sum)                                \
  "sxtb16 r4, " word "\n sxtb16 " word ", " word ", ror #8\n"  \
  "smlad " sum ", r4, r0, " sum "\n smlad " sum ", " word ", r1, " sum "\n"
#define LOAD_ROW_GROUP \
  "ldr.n r1, [r5, #4]\n ldr.w r0, [r5], #8\n ldr.n r3, [r6, r7]\n ldr.w r2, [r6], #4\n"
#define MULTIPLY_ROW_GROUP                                     \
  MULTIPLY_ROW("r2", "r8") MULTIPLY_ROW("r3", "r10")           \
  "ldr.w r3, [lr, r7]\n ldr.w r2, [lr], #4\n"                  \
  MULTIPLY_ROW("r2", "r11") MULTIPLY_ROW("r3", "r12")
#define WHOLE_ROW_GROUP LOAD_ROW_GROUP MULTIPLY_ROW_GROUP
#define MULTIPLY_ROWS                                                                \
  "ldm r0, {r0-r8}\n adr.w r12, 2f\n add r1, r12\n push {r0-r8}\n"                   \
  "1: ldm sp, {r0, r1, r5-r7}\n ldr r2, [sp, #28]\n ldm r0, {r8, r10-r12}\n"         \
  "add r0, r2\n str r0, [sp]\n"                                                      \
  "add lr, r6, r7, lsl #1\n add r0, r6, r7, lsl #2\n str r0, [sp, #12]\n"            \
  "mov pc, r1\n"                                                                     \
  "2:" WHOLE_ROW_GROUP WHOLE_ROW_GROUP WHOLE_ROW_GROUP WHOLE_ROW_GROUP               \
  WHOLE_ROW_GROUP WHOLE_ROW_GROUP WHOLE_ROW_GROUP                                    \
  "ldr r4, [sp, #32]\n" LOAD_ROW_GROUP "cmp r5, r4\n" MULTIPLY_ROW_GROUP "bne 2b\n"  \
  "ldrd r0, r1, [sp, #20]\n stm r0!, {r8, r10-r12}\n str r0, [sp, #20]\n"            \
  "cmp r0, r1\n bne 1b\n add sp, %[size]\n"
// clang-format on

void prt_sum_wide_rows(const prt_wide_rows *work) {
  static const int32_t zeros[4] = {0};
  const rows_job job = {work->adds ? work->sums : zeros,
                        -(uint32_t)work->groups % ROW_GROUPS_UNROLLED * ROW_GROUP_CODE_BYTES,
                        work->vector,
                        work->weights,
                        work->row_length,
                        work->sums,
                        work->sums + work->rows,
                        work->adds ? sizeof zeros : 0,
                        work->vector + 2 * work->groups};
  PRT_WITH_13_REGISTERS(&job, MULTIPLY_ROWS, [size] "i"(sizeof job));
}
#endif
