// What the planner works on. Reading a graph sets the room for these aside.
#ifndef PRT_BLOCK_H
#define PRT_BLOCK_H

#include "packrt/base.h"

typedef struct prt_block {
  size_t bytes;    // a multiple of the alignment
  uint32_t first;  // the first and last steps at which it lives
  uint32_t last;
  size_t offset;  // the result
  // Working space.
  size_t trial;
  uint32_t above;
  uint32_t order;
  void *destination;  // the caller's
} prt_block;

#endif
