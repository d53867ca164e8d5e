// The columns of two pixels as int16, in the scratch. Each group of four values takes four pairs:
// the first pixel's even values and its odd ones, then the second pixel's. A column whose length is
// no multiple of four starts with as much padding as makes it one.
#ifndef PRT_WIDE_COLUMNS_H
#define PRT_WIDE_COLUMNS_H

#include "../columns.h"
#include "pairs.h"

enum { PRT_PAIRS_IN_GROUP = 4, PRT_SECOND_COLUMN = 2 };

// Goes through a convolution's pixels. Most come in runs whose windows lie inside the image.
typedef struct prt_widener {
  prt_pair *columns;
  const int8_t *next;  // the window of the run's next pixel
  ptrdiff_t step;      // from one window to the next
  int32_t count;       // of the values in a window's row
  int32_t rows;
  ptrdiff_t line;
  uint32_t offsets;
  int32_t inside;  // how many pixels are left in the run
  prt_cursor at;   // the pixel after the run
  const prt_conv *conv;
} prt_widener;

void prt_start_widening(prt_widener *widener, const prt_conv *conv, prt_pair *columns);

// Writes the next pixel's column, as the first or the second.
void prt_widen_one(prt_widener *widener, int32_t which);

// Writes both columns, if the run has two more pixels and a window's rows are whole groups.
void prt_widen_two(prt_widener *widener);

PRT_ALWAYS_INLINE void prt_widen_next(prt_widener *widener, bool both) {
  if (widener->inside >= 2 && widener->count % 4 == 0) {
    prt_widen_two(widener);
    return;
  }
  prt_widen_one(widener, 0);
  if (both) prt_widen_one(widener, 1);
}

#endif
