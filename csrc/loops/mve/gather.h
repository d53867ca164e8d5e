// The columns of a convolution, as in columns.h, one output pixel after another.
#ifndef PRT_MVE_GATHER_H
#define PRT_MVE_GATHER_H

#include "../columns.h"
#include "assembly.h"

// Rows of bytes to copy. The skips are from where a row's loop ends to the next row.
typedef struct prt_mve_rows {
  int32_t count;
  int32_t bytes;
  int32_t from_skip;
  int32_t to_skip;
} prt_mve_rows;

typedef struct prt_mve_gatherer {
  const prt_conv *conv;
  // Those of `conv`, or others with the same columns and longer rows or windows.
  prt_axis y;
  prt_axis x;
  prt_cursor at;
  // Of the pixels in this output row, those whose windows need no padding and have unbroken rows.
  int32_t first_inner;
  int32_t inner_end;
  uintptr_t window;  // the address that the next window starts at, if it is an inner one
  uint32_t window_step;
  int32_t inner_end_in_inner_rows;
  bool unbroken;  // an inner window is a column as it lies
  prt_mve_rows rows;
} prt_mve_gatherer;

static inline bool prt_mve_has_columns(const prt_conv *conv, bool has_scratch) {
  return conv->groups == 1 && conv->scales && conv->input_channels &&
         (has_scratch || prt_is_matrix_product(conv));
}

void prt_mve_start_gathering(prt_mve_gatherer *gatherer, const prt_conv *conv);
void prt_mve_gather_next_row(prt_mve_gatherer *gatherer);
void prt_mve_gather_with_padding(const prt_mve_gatherer *gatherer, int8_t *column);

// Neither count is 0.
PRT_MVE_INLINE void prt_mve_copy_rows(int8_t *to, const int8_t *from, prt_mve_rows rows) {
  __asm__ volatile(
      "1:dlstp.8 lr, %[bytes]\n"
      "2:vldrb.8 q0, [%[from]], #16\n"
      "  vstrb.8 q0, [%[to]], #16\n"
      "  letp lr, 2b\n"
      "  add %[from], %[from_skip]\n"
      "  add %[to], %[to_skip]\n"
      "  subs %[count], #1\n"
      "  bne 1b\n"
      : [to] "+&r"(to), [from] "+&r"(from), [count] "+&r"(rows.count)
      : [bytes] "r"(rows.bytes), [from_skip] "r"(rows.from_skip), [to_skip] "r"(rows.to_skip)
      : "q0", "lr", "cc", "memory");
}

// Of an inner pixel, so many after the next.
PRT_MVE_INLINE const int8_t *prt_mve_window(const prt_mve_gatherer *gatherer, uint32_t ahead) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): other pixels' windows start outside the input
  return (const int8_t *)(gatherer->window + ahead * gatherer->window_step);
}

// Returns the next column, which is in the input or at `room[place]`.
PRT_MVE_INLINE const int8_t *prt_mve_next_column(prt_mve_gatherer *gatherer, int8_t *room,
                                                 int32_t place) {
  const bool inner =
      gatherer->at.x >= gatherer->first_inner && gatherer->at.x < gatherer->inner_end;
  const int8_t *column = inner && gatherer->unbroken ? prt_mve_window(gatherer, 0) : room + place;
  if (!inner) {
    prt_mve_gather_with_padding(gatherer, room + place);
  } else if (!gatherer->unbroken) {
    prt_mve_copy_rows(room + place, prt_mve_window(gatherer, 0), gatherer->rows);
  }
  gatherer->window += gatherer->window_step;
  if (++gatherer->at.x == gatherer->x.output) prt_mve_gather_next_row(gatherer);
  return column;
}

// The same for three, of `left` that the image still has. Its last column makes up the number.
PRT_MVE_INLINE void prt_mve_next_three_columns(prt_mve_gatherer *gatherer, int32_t left,
                                               int8_t *room, int32_t length, const int8_t **first,
                                               const int8_t **second, const int8_t **third) {
  const int32_t x = gatherer->at.x;
  if (gatherer->unbroken && x >= gatherer->first_inner && x + 3 < gatherer->inner_end) {
    *first = prt_mve_window(gatherer, 0);
    *second = prt_mve_window(gatherer, 1);
    *third = prt_mve_window(gatherer, 2);
    gatherer->window += 3 * gatherer->window_step;
    gatherer->at.x += 3;
    return;
  }
  *first = prt_mve_next_column(gatherer, room, 0);
  *second = left > 1 ? prt_mve_next_column(gatherer, room, length) : *first;
  *third = left > 2 ? prt_mve_next_column(gatherer, room, 2 * length) : *second;
}

// As prt_share_of_column.
PRT_MVE_INLINE int32_t prt_mve_share_of(const prt_conv *conv, const int8_t *column,
                                        int32_t length) {
  uint32_t total = (uint32_t)length * (uint32_t)-conv->input_zero_point;
  __asm__(
      "  dlstp.8 lr, %[length]\n"
      "1:vldrb.8 q0, [%[column]], #16\n"
      "  vaddva.s8 %[total], q0\n"
      "  letp lr, 1b\n"
      : [total] "+&Te"(total), [column] "+&r"(column)
      : [length] "r"(length)
      : "q0", "lr", "memory");
  return prt_share_of_total(conv, total);
}

#endif
