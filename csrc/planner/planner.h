// Places blocks in one arena, so that two which live at the same time never overlap.
#ifndef PRT_PLANNER_H
#define PRT_PLANNER_H

#include "../format/block.h"

// Blocks come in the order of `first`, and the sum of their sizes fits a size_t. `live_bytes` has
// room for `steps` + 1. `thorough` allows a longer search. Returns the arena's size.
size_t prt_place_blocks(prt_block *blocks, uint32_t count, size_t *live_bytes, uint32_t steps,
                        bool thorough);

#endif
