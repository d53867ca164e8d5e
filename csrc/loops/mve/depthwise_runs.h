// A depthwise convolution's output rows, as runs of pixels whose windows have the same taps in the
// padding. A run has a table that says where each tap is, so its loop needs no conditions.
#ifndef PRT_MVE_DEPTHWISE_RUNS_H
#define PRT_MVE_DEPTHWISE_RUNS_H

#include "assembly.h"

enum { PRT_MVE_MOST_TAPS = 96, PRT_MVE_KEPT_RUNS = 5 };

// A tap's address is `inside` times the window's, plus `offset`. The addresses wrap.
typedef struct prt_mve_tap {
  uint32_t inside;  // 1, or 0 for a tap that reads a vector of zero points
  uintptr_t offset;
} prt_mve_tap;

typedef struct prt_mve_run {
  const prt_mve_tap *taps;
  uintptr_t window;  // of the first pixel
  int8_t *output;
  int32_t pixels;
} prt_mve_run;

// The tables of a row's first runs are kept for the next row, which usually has the same.
typedef struct prt_mve_runs {
  const prt_conv *conv;
  prt_axis y;
  prt_axis x;
  uint32_t window_step;
  int32_t kept;
  struct prt_mve_kept_run {
    int32_t x;
    int32_t rows;  // which of them are inside
    int32_t pixels;
    prt_mve_tap *taps;
  } runs[PRT_MVE_KEPT_RUNS];
  int8_t padding[PRT_VECTOR_BYTES];
} prt_mve_runs;

// `tables` has room for `room` taps, which is one window or more.
void prt_mve_start_runs(prt_mve_runs *runs, const prt_conv *conv, prt_mve_tap *tables,
                        int32_t room);

// In the order of the pixels.
void prt_mve_for_each_run(prt_mve_runs *runs, void (*loop)(void *job, const prt_mve_run *run),
                          void *job);

// Any convolution that prt_mve_takes_depthwise accepts.
void prt_mve_depthwise_in_strips(prt_mve_runs *runs);

#endif
