// Nested loops over two strided tensors, which serve broadcasting and most data movement.
// A walk is an int32 tensor of rows of three: (0, the two starting offsets), and then for each
// loop, outermost first, (its length, the two strides). Offsets and strides count elements.
#ifndef PRT_WALK_H
#define PRT_WALK_H

#include "args.h"

// Visits each run of the innermost loop.
typedef struct prt_walk {
  const prt_walk_loop *outer;
  prt_walk_loop inner;
  int32_t outer_count;
  int32_t runs;
  int32_t run;  // how many came before this one
  int32_t offsets[2];
} prt_walk;

// The number of steps, or -1 unless all of them stay below the two sizes.
int32_t prt_check_walk(const packrt_call *call, int32_t index, int32_t first_size,
                       int32_t second_size);

prt_walk prt_start_walk(const packrt_call *call, int32_t index);
bool prt_next_run(prt_walk *walk);

// Takes the loop around the innermost one out of a new walk, whose runs are then whole planes.
static inline prt_walk_loop prt_take_rows(prt_walk *walk) {
  if (!walk->runs || !walk->outer_count) return (prt_walk_loop){.length = 1};
  const prt_walk_loop rows = walk->outer[--walk->outer_count];
  walk->runs /= rows.length;
  return rows;
}

#endif
