// What kernels of two broadcast inputs share: (a, b, a walk over both, [attributes,] output).
#ifndef PRT_BROADCAST_H
#define PRT_BROADCAST_H

#include "walk.h"

enum { PRT_ARG_A, PRT_ARG_B, PRT_ARG_WALK, PRT_ARG_ATTRS };

typedef void (*prt_row_loop)(const void *attrs, const prt_row *row);

// A kernel without attributes has 0 `attribute_bytes`.
packrt_status prt_prepare_broadcast(const packrt_call *call, packrt_needs *needs, prt_types inputs,
                                    prt_types output, size_t attribute_bytes);

// Gives `loop` each run of the walk. A CPU with vectors joins short runs into longer ones.
packrt_status prt_run_rows(const packrt_call *call, prt_row_loop loop);

#define PRT_ROW_WITH_STEPS(row, Input, Output, a_step, b_step, result) \
  for (ptrdiff_t i = 0, count = (row).count; i < count; i++) {         \
    const Input a = ((const Input *)(row).a)[i * (a_step)];            \
    const Input b = ((const Input *)(row).b)[i * (b_step)];            \
    ((Output *)(row).output)[i] = (Output)(result);                    \
  }

// Sets each element of a `prt_row` to `result`, an expression of the elements `a` and `b`.
#define PRT_MAP_ROW(row, Input, Output, result) \
  PRT_ROW_WITH_STEPS(row, Input, Output, (row).a_step, (row).b_step, result)

// The same, with constant steps for the usual cases, so that a host's compiler can vectorise them.
#ifdef PACKRT_HOSTED
#define PRT_MAP_ROW_QUICKLY(row, Input, Output, result)  \
  if ((row).a_step == 1 && (row).b_step == 1) {          \
    PRT_ROW_WITH_STEPS(row, Input, Output, 1, 1, result) \
  } else if ((row).a_step == 1 && (row).b_step == 0) {   \
    PRT_ROW_WITH_STEPS(row, Input, Output, 1, 0, result) \
  } else if ((row).a_step == 0 && (row).b_step == 1) {   \
    PRT_ROW_WITH_STEPS(row, Input, Output, 0, 1, result) \
  } else {                                               \
    PRT_MAP_ROW(row, Input, Output, result)              \
  }
#else
#define PRT_MAP_ROW_QUICKLY PRT_MAP_ROW
#endif

#endif
