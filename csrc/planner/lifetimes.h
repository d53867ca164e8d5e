#ifndef PRT_LIFETIMES_H
#define PRT_LIFETIMES_H

#include "../format/graph.h"

// Fills in one arena of a plan that is being written: its size, and the offsets of its root tensors
// and of scratch.
packrt_status prt_plan_arena_offsets(const packrt_model *model, prt_graph *parsed, uint32_t arena,
                                     packrt_error *error);

#endif
