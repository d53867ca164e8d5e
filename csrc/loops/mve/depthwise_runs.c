#include "mve.h"

#if PRT_HAS_MVE
#include "../portable/window.h"
#include "depthwise_runs.h"

void prt_mve_start_runs(prt_mve_runs *runs, const prt_conv *conv, prt_mve_tap *tables,
                        int32_t room) {
  // An image of one column is one of one row, which has longer runs.
  const bool turned = conv->x.input == 1 && prt_is_pointwise(&conv->x);
  const int32_t taps = conv->y.taps * conv->x.taps;
  runs->conv = conv;
  runs->y = turned ? conv->x : conv->y;
  runs->x = turned ? conv->y : conv->x;
  runs->window_step = (uint32_t)runs->x.stride * (uint32_t)conv->input_channels;
  runs->kept = prt_min(room / taps, PRT_MVE_KEPT_RUNS);
  for (int32_t i = 0; i < runs->kept; i++) {
    runs->runs[i].x = -1;
    runs->runs[i].rows = 0;
    runs->runs[i].taps = tables + i * taps;
  }
  vstrbq_s8(runs->padding, vdupq_n_s8((int8_t)conv->input_zero_point));
}

static void plan_run(const prt_mve_runs *runs, prt_span rows, struct prt_mve_kept_run *run) {
  const prt_axis *x = &runs->x;
  const prt_span columns = prt_span_of(x, run->x);
  run->pixels = 1;
  if (columns.taps == x->taps) {
    const int32_t room = x->input - 1 - (columns.first_input + (x->taps - 1) * x->dilation);
    run->pixels = prt_min(room / x->stride + 1, x->output - run->x);
  }
  const uint32_t channels = (uint32_t)runs->conv->input_channels;
  const uint32_t step = (uint32_t)x->dilation * channels;
  const uint32_t row_step = (uint32_t)runs->y.dilation * (uint32_t)x->input * channels;
  const int32_t width = x->taps;
  const int32_t taps = runs->y.taps * width;
  prt_mve_tap *table = run->taps;
  if (rows.taps * columns.taps < taps) {
    for (int32_t i = 0; i < taps; i++) table[i] = (prt_mve_tap){0, (uintptr_t)runs->padding};
  }
  for (int32_t row = rows.first_tap; row < rows.first_tap + rows.taps; row++) {
    for (int32_t tap = columns.first_tap; tap < columns.first_tap + columns.taps; tap++)
      table[row * width + tap] = (prt_mve_tap){1, (uint32_t)row * row_step + (uint32_t)tap * step};
  }
}

void prt_mve_for_each_run(prt_mve_runs *runs, void (*loop)(void *job, const prt_mve_run *run),
                          void *job) {
  const prt_conv *conv = runs->conv;
  prt_mve_run run;
  run.output = conv->output;
  for (int32_t batch = 0; batch < conv->batches; batch++) {
    for (int32_t y = 0; y < runs->y.output; y++) {
      const prt_span rows = prt_span_of(&runs->y, y);
      const int32_t rows_inside = rows.first_tap * (PRT_MVE_MOST_TAPS + 1) + rows.taps;
      const uint32_t line =
          (uint32_t)(batch * runs->y.input) + (uint32_t)(y * runs->y.stride - runs->y.padding);
      const uint32_t pixel = line * (uint32_t)runs->x.input - (uint32_t)runs->x.padding;
      run.window = (uintptr_t)conv->input + pixel * (uint32_t)conv->input_channels;
      struct prt_mve_kept_run *kept = runs->runs;
      for (int32_t x = 0; x < runs->x.output; x += run.pixels) {
        if (kept->x != x || kept->rows != rows_inside) {
          kept->x = x;
          kept->rows = rows_inside;
          plan_run(runs, rows, kept);
        }
        run.taps = kept->taps;
        run.pixels = kept->pixels;
        loop(job, &run);
        run.window += (uint32_t)run.pixels * runs->window_step;
        run.output += run.pixels * conv->output_channels;
        if (kept + 1 < runs->runs + runs->kept) kept++;
      }
    }
  }
}

#endif
