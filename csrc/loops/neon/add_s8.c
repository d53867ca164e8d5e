#include "neon.h"

#if PRT_HAS_NEON
#include "rescale.h"

enum { STEP = 16 };

typedef struct operand {
  const int8_t *values;
  int32_t step;
  int8x16_t zero_point;
  prt_rescaler rescaler;
} operand;

// Times 2^20 is times 2^4, which fits 16 bits, and then times 2^16 while widening.
PRT_NEON_INLINE void read_operand(int32x4_t *scaled, const operand *from, ptrdiff_t at) {
  int8x16_t bytes = from->step ? vld1q_s8(from->values + at) : vld1q_dup_s8(from->values);
  const int16x8_t halves[2] = {vsubl_s8(vget_low_s8(bytes), vget_low_s8(from->zero_point)),
                               vsubl_high_s8(bytes, from->zero_point)};
  PRT_UNROLL
  for (int half = 0; half < 2; half++) {
    int16x8_t raised = vshlq_n_s16(halves[half], 4);
    scaled[2 * half] =
        prt_scale_down(vshll_n_s16(vget_low_s16(raised), 16), &from->rescaler, false);
    scaled[2 * half + 1] = prt_scale_down(vshll_high_n_s16(raised, 16), &from->rescaler, false);
  }
}

PRT_NEON_INLINE void add_row(const prt_binary_s8_attrs add, const prt_row row, bool subtract,
                             bool simple) {
  const operand a = {row.a, row.a_step, vdupq_n_s8((int8_t)add.a_zero_point),
                     prt_spread_scale(add.a_scale)};
  const operand b = {row.b, row.b_step, vdupq_n_s8((int8_t)add.b_zero_point),
                     prt_spread_scale(add.b_scale)};
  const prt_rescaler rescaler = prt_spread_scale(add.scale);
  const prt_range_vectors range = prt_spread_range(add.range);
  for (int32_t left = row.count; left > 0; left -= STEP) {
    // The last step overlaps the one before.
    ptrdiff_t at = row.count - prt_max(left, STEP);
    int32x4_t sums[4];
    int32x4_t others[4];
    read_operand(sums, &a, at);
    read_operand(others, &b, at);
    PRT_UNROLL
    for (int v = 0; v < 4; v++) {
      int32x4_t sum = subtract ? prt_subtract4(sums[v], others[v]) : prt_add4(sums[v], others[v]);
      sums[v] = prt_rescale4(sum, &rescaler, simple);
    }
    prt_store_s8((uint8_t *)row.output + at, sums, 4, STEP, &range);
  }
}

static void add_in_steps(const prt_binary_s8_attrs *add, const prt_row *row) {
  if (row->count < STEP || (uint32_t)(row->a_step | row->b_step) > 1 || add->a_scale.shift > 0 ||
      add->b_scale.shift > 0) {
    prt_add_s8_reference(add, row);
  } else if (add->kind == PRT_BINARY_SUBTRACT) {
    add_row(*add, *row, true, false);
  } else if (prt_is_simple(add->scale, add->range)) {
    add_row(*add, *row, false, true);
  } else {
    add_row(*add, *row, false, false);
  }
}

void prt_neon_add_s8(const prt_binary_s8_attrs *add, const prt_row *row) {
  // In place, a last step that overlapped the one before would read results.
  prt_row start = *row;
  if (row->output == row->a || row->output == row->b) start.count -= row->count % STEP;
  add_in_steps(add, &start);
  if (start.count == row->count) return;
  const ptrdiff_t done = start.count;
  prt_add_s8_reference(
      add, &(prt_row){(const int8_t *)row->a + done * row->a_step,
                      (const int8_t *)row->b + done * row->b_step, (int8_t *)row->output + done,
                      row->a_step, row->b_step, row->count - start.count});
}

#endif
