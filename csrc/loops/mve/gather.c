#include "mve.h"

#if PRT_HAS_MVE
#include "../portable/window.h"
#include "gather.h"

// A step that is never taken may be beyond the image, and wraps.
static prt_mve_rows rows_to_copy(int32_t count, int32_t bytes, uint32_t from_step,
                                 int32_t to_step) {
  const int32_t moved = prt_mve_whole_vectors(bytes);
  return (prt_mve_rows){count, bytes, (int32_t)(from_step - (uint32_t)moved), to_step - moved};
}

static uint32_t bytes_between_window_rows(const prt_mve_gatherer *gatherer) {
  return (uint32_t)gatherer->y.dilation *
         (uint32_t)(gatherer->x.input * gatherer->conv->input_channels);
}

static void start_output_row(prt_mve_gatherer *gatherer) {
  const prt_conv *conv = gatherer->conv;
  const prt_axis *y = &gatherer->y;
  const int32_t top = gatherer->at.y * y->stride - y->padding;
  const bool inner = top >= 0 && top + (y->taps - 1) * y->dilation < y->input;
  const uint32_t line = (uint32_t)gatherer->at.batch * (uint32_t)y->input + (uint32_t)top;
  const uint32_t pixel = line * (uint32_t)gatherer->x.input - (uint32_t)gatherer->x.padding;
  gatherer->inner_end = inner ? gatherer->inner_end_in_inner_rows : 0;
  gatherer->window = (uintptr_t)conv->input + pixel * (uint32_t)conv->input_channels;
}

static void choose_axes(prt_mve_gatherer *gatherer, const prt_conv *conv) {
  gatherer->y = conv->y;
  gatherer->x = conv->x;
  if (prt_is_matrix_product(conv)) {
    gatherer->y.input = gatherer->y.output = 1;
    gatherer->x.input = gatherer->x.output = prt_output_pixels(conv);
    return;
  }
  // A sequence can lie along either axis. Windows are quickest along x, and dilated ones along y.
  const bool is_column = conv->x.input == 1 && prt_is_pointwise(&conv->x);
  const bool is_row = conv->y.input == 1 && prt_is_pointwise(&conv->y);
  if ((is_column && conv->y.dilation == 1) || (is_row && conv->x.dilation > 1)) {
    gatherer->y = conv->x;
    gatherer->x = conv->y;
  }
}

void prt_mve_start_gathering(prt_mve_gatherer *gatherer, const prt_conv *conv) {
  gatherer->conv = conv;
  choose_axes(gatherer, conv);
  const prt_axis *x = &gatherer->x;
  const int32_t row_bytes = x->taps * conv->input_channels;
  const uint32_t row_step = bytes_between_window_rows(gatherer);
  const int32_t last_start = x->input + x->padding - x->taps;
  const bool has_inner = (conv->kind == PRT_CONV_PLAIN || prt_is_matrix_product(conv)) &&
                         (x->dilation == 1 || x->taps == 1) && last_start >= 0;
  gatherer->at.batch = gatherer->at.y = gatherer->at.x = 0;
  gatherer->first_inner = (x->padding + x->stride - 1) / x->stride;
  gatherer->inner_end_in_inner_rows =
      has_inner ? prt_min(last_start / x->stride + 1, x->output) : 0;
  gatherer->window_step = (uint32_t)x->stride * (uint32_t)conv->input_channels;
  gatherer->unbroken = gatherer->y.taps == 1 || row_step == (uint32_t)row_bytes;
  gatherer->rows = rows_to_copy(gatherer->y.taps, row_bytes, row_step, row_bytes);
  start_output_row(gatherer);
}

void prt_mve_gather_next_row(prt_mve_gatherer *gatherer) {
  gatherer->at.x = 0;
  if (++gatherer->at.y == gatherer->y.output) {
    gatherer->at.y = 0;
    gatherer->at.batch++;
  }
  start_output_row(gatherer);
}

static void fill_column(int8_t *column, int32_t length, int32_t value) {
  __asm__ volatile(
      "  vdup.8 q0, %[value]\n"
      "  dlstp.8 lr, %[length]\n"
      "1:vstrb.8 q0, [%[column]], #16\n"
      "  letp lr, 1b\n"
      : [column] "+&r"(column)
      : [value] "r"(value), [length] "r"(length)
      : "q0", "lr", "memory");
}

// The taps that a transposed convolution skips count as padding.
static void gather_transposed(const prt_mve_gatherer *gatherer, int8_t *column) {
  const prt_conv *conv = gatherer->conv;
  const prt_cursor at = gatherer->at;
  const int32_t depth = conv->input_channels;
  for (int32_t row = 0; row < gatherer->y.taps; row++) {
    int32_t y = prt_source_of(&gatherer->y, true, at.y, row);
    for (int32_t tap = 0; y >= 0 && tap < gatherer->x.taps; tap++) {
      int32_t x = prt_source_of(&gatherer->x, true, at.x, tap);
      if (x < 0) continue;
      int32_t pixel = (at.batch * gatherer->y.input + y) * gatherer->x.input + x;
      prt_mve_copy_rows(column + (row * gatherer->x.taps + tap) * depth,
                        (const int8_t *)conv->input + pixel * depth, rows_to_copy(1, depth, 0, 0));
    }
  }
}

void prt_mve_gather_with_padding(const prt_mve_gatherer *gatherer, int8_t *column) {
  const prt_conv *conv = gatherer->conv;
  const int32_t depth = conv->input_channels;
  const int32_t row_bytes = gatherer->rows.bytes;
  fill_column(column, gatherer->y.taps * row_bytes, conv->input_zero_point);
  if (conv->kind == PRT_CONV_TRANSPOSED) {
    gather_transposed(gatherer, column);
    return;
  }
  const prt_span y = prt_span_of(&gatherer->y, gatherer->at.y);
  const prt_span x = prt_span_of(&gatherer->x, gatherer->at.x);
  if (!y.taps) return;
  const int32_t line = gatherer->at.batch * gatherer->y.input + y.first_input;
  const int8_t *from =
      (const int8_t *)conv->input + (line * gatherer->x.input + x.first_input) * depth;
  int8_t *to = column + y.first_tap * row_bytes + x.first_tap * depth;
  const int32_t run = gatherer->x.dilation == 1 ? x.taps : 1;
  const prt_mve_rows rows =
      rows_to_copy(y.taps, run * depth, bytes_between_window_rows(gatherer), row_bytes);
  for (int32_t tap = 0; tap < x.taps; tap += run)
    prt_mve_copy_rows(to + tap * depth, from + tap * gatherer->x.dilation * depth, rows);
}

#endif
