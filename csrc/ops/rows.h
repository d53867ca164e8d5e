// For kernels that map each row of their first input, which is its last axis, to one of the output.
#ifndef PRT_ROWS_H
#define PRT_ROWS_H

#include "args.h"

static inline packrt_status prt_check_rows(const packrt_call *call, const prt_types *types) {
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(
      call,
      prt_arg(call, 0)->rank > 0 && prt_elements(call, 0) == prt_elements(call, call->count - 1),
      "an axis, and an output of the input's size");
  return PACKRT_OK;
}

static inline int32_t prt_row_length(const packrt_call *call) {
  return prt_dim(call, 0, prt_arg(call, 0)->rank - 1);
}

#endif
