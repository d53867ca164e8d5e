// What the SVDF kernels share: (x, feature weights, time weights, bias, state, [attributes,] y, new
// state). Each filter takes a feature of x, and weighs those of the last `memory` runs. A unit is
// the sum of `rank` filters. The new state may be the old one's memory.
#ifndef PRT_SVDF_H
#define PRT_SVDF_H

#include "args.h"

enum {
  PRT_SVDF_INPUT,
  PRT_SVDF_FEATURE_WEIGHTS,
  PRT_SVDF_TIME_WEIGHTS,
  PRT_SVDF_BIAS,
  PRT_SVDF_STATE,
  PRT_SVDF_ATTRS
};

typedef struct prt_svdf {
  int32_t batches;
  int32_t depth;
  int32_t filters;
  int32_t memory;
  int32_t units;
} prt_svdf;

// Asks for scratch of four bytes for each filter.
packrt_status prt_prepare_svdf(const packrt_call *call, packrt_needs *needs,
                               const prt_types *types);

static inline int32_t prt_svdf_output(const packrt_call *call) { return call->count - 2; }
static inline int32_t prt_svdf_new_state(const packrt_call *call) { return call->count - 1; }

prt_svdf prt_read_svdf(const packrt_call *call);

// Drops each filter's oldest feature. Its last place is then free for the new one.
void prt_age_svdf_state(const packrt_call *call);

#endif
