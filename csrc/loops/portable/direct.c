#include "direct.h"

#include "../phases.h"

static prt_span span_in_phase(const prt_phase_axis *phase, int32_t output) {
  prt_span span = prt_span_of(&phase->window, output);
  if (span.taps) span.first_tap = phase->first_tap + span.first_tap * phase->tap_step;
  return span;
}

// The pixels of one output row that are in the phase `x`.
static void run_row(const prt_conv *conv, int32_t batch, int32_t row, prt_phase_axis x,
                    prt_pixel_loop loop) {
  const int32_t phases = prt_phase_count(conv, &conv->y);
  const prt_phase_axis y = prt_phase_of(conv, &conv->y, row % phases);
  const int32_t depth = conv->kind == PRT_CONV_DEPTHWISE ? conv->output_channels
                                                         : conv->input_channels / conv->groups;
  prt_window window = prt_start_window(conv, depth);
  if (conv->kind == PRT_CONV_TRANSPOSED) {
    window.input_step = conv->input_channels;
    window.input_row_step = window.input_step * conv->x.input;
    window.weights_row_step *= y.window.taps > 1 ? y.tap_step : 0;
    window.weights_step *= x.window.taps > 1 ? x.tap_step : 0;
  }
  const prt_span rows = span_in_phase(&y, row / phases);
  const ptrdiff_t line = batch * conv->y.output + row;
  for (int32_t column = 0; column < x.window.output; column++) {
    prt_place_window(conv, batch, rows, span_in_phase(&x, column), depth, &window);
    ptrdiff_t pixel = line * conv->x.output + (x.first_output + column * x.output_step);
    loop(conv, &window, pixel * conv->output_channels);
  }
}

// Row after row, as lead.h asks.
void prt_for_each_window(const prt_conv *conv, prt_pixel_loop loop) {
  for (int32_t batch = 0; batch < conv->batches; batch++) {
    for (int32_t row = 0; row < conv->y.output; row++) {
      for (int32_t x = 0; x < prt_phase_count(conv, &conv->x); x++)
        run_row(conv, batch, row, prt_phase_of(conv, &conv->x, x), loop);
    }
  }
}
