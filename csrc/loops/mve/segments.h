// One pixel's window as unbroken segments, for loops that multiply straight from the image.
#ifndef PRT_MVE_SEGMENTS_H
#define PRT_MVE_SEGMENTS_H

#include "../portable/direct.h"
#include "assembly.h"

// A skip is in bytes, from where the loop over a segment ends to the start of the next.
typedef struct prt_mve_segment_loop {
  int32_t count;  // not 0
  uint32_t input_skip;
  uint32_t weights_skip;
} prt_mve_segment_loop;

typedef struct prt_mve_segments {
  int32_t length;  // in elements; 0 for an empty window
  prt_mve_segment_loop inner;
  prt_mve_segment_loop outer;
} prt_mve_segments;

// `lanes` elements make a vector. The sizes are those of an element.
PRT_MVE_INLINE void prt_mve_find_segments(const prt_window *window, int32_t depth, int32_t lanes,
                                          uint32_t input_size, uint32_t weight_size,
                                          prt_mve_segments *segments) {
  const bool unbroken = window->input_step == depth && window->weights_step == depth;
  const int32_t rows = prt_max(window->rows, 1);
  const int32_t length = !window->rows ? 0 : unbroken ? window->columns * depth : depth;
  const uint32_t moved = ((uint32_t)length + (uint32_t)lanes - 1) & ~((uint32_t)lanes - 1);
  const uint32_t input_row_skip = ((uint32_t)window->input_row_step - moved) * input_size;
  const uint32_t weights_row_skip = ((uint32_t)window->weights_row_step - moved) * weight_size;
  segments->length = length;
  if (unbroken || window->columns <= 1) {
    segments->inner = (prt_mve_segment_loop){rows, input_row_skip, weights_row_skip};
    segments->outer.count = 1;
    return;
  }
  const uint32_t input_step = (uint32_t)window->input_step * input_size;
  const uint32_t weights_step = (uint32_t)window->weights_step * weight_size;
  const uint32_t steps = (uint32_t)window->columns - 1;
  segments->inner = (prt_mve_segment_loop){window->columns, input_step - moved * input_size,
                                           weights_step - moved * weight_size};
  segments->outer = (prt_mve_segment_loop){rows, input_row_skip - steps * input_step,
                                           weights_row_skip - steps * weights_step};
}

#endif
