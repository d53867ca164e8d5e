// Places pieces of memory in one arena. Some are tied into groups, which move as one.
#ifndef PRT_PIECES_H
#define PRT_PIECES_H

#include "packrt/base.h"

typedef struct prt_piece {
  size_t bytes;    // a multiple of the alignment
  uint32_t first;  // the first and last steps at which it lives
  uint32_t last;
  uint32_t leader;  // the first piece of its group
  uint32_t next;    // in its group, or PRT_NONE
  size_t shift;     // from the start of its group
  size_t offset;    // the result
  size_t trial;     // working space
} prt_piece;

// Whether `follower` can start `shift` bytes after `anchor`: they are in different groups, and no
// other two pieces of those would then meet.
bool prt_can_tie(const prt_piece *pieces, uint32_t follower, uint32_t anchor, size_t shift);

// Makes one group of the two.
void prt_tie(prt_piece *pieces, uint32_t follower, uint32_t anchor, size_t shift);

// Keeps pieces of different groups apart while both live, and returns the arena's size. It stops
// searching at `goal`. `order` is working space, for `count` numbers.
size_t prt_place_pieces(prt_piece *pieces, uint32_t count, uint32_t *order, size_t goal);

#endif
