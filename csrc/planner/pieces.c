// First fit of whole groups, largest first, then again and again with those that stuck out moved
// earlier. The same input gives the same result.
#include "pieces.h"

#include "../core/bytes.h"

enum { BUDGET = 1 << 24, MOST_ROUNDS = 1000 };

typedef struct search {
  prt_piece *pieces;
  uint32_t *order;  // of the groups' leaders
  uint32_t groups;
  uint32_t random;
  int64_t budget;  // in comparisons of two pieces
} search;

static bool meet(const prt_piece *a, size_t a_offset, const prt_piece *b, size_t b_offset) {
  return a->first <= b->last && b->first <= a->last && a_offset < b_offset + b->bytes &&
         b_offset < a_offset + a->bytes;
}

bool prt_can_tie(const prt_piece *pieces, uint32_t follower, uint32_t anchor, size_t shift) {
  if (pieces[follower].leader == pieces[anchor].leader) return false;
  for (uint32_t i = pieces[follower].leader; i != PRT_NONE; i = pieces[i].next) {
    for (uint32_t k = pieces[anchor].leader; k != PRT_NONE; k = pieces[k].next) {
      if ((i != follower || k != anchor) &&
          meet(&pieces[i], pieces[i].shift + pieces[anchor].shift + shift, &pieces[k],
               pieces[k].shift + pieces[follower].shift))
        return false;
    }
  }
  return true;
}

// Returns the group's last piece.
static uint32_t move_group(prt_piece *pieces, uint32_t first, uint32_t leader, size_t distance) {
  for (uint32_t i = first;; i = pieces[i].next) {
    pieces[i].leader = leader;
    pieces[i].shift += distance;
    if (pieces[i].next == PRT_NONE) return i;
  }
}

void prt_tie(prt_piece *pieces, uint32_t follower, uint32_t anchor, size_t shift) {
  const uint32_t leader = pieces[anchor].leader;
  const uint32_t joining = pieces[follower].leader;
  const size_t wanted = pieces[anchor].shift + shift;
  const size_t present = pieces[follower].shift;
  const size_t higher = wanted > present ? wanted : present;
  move_group(pieces, joining, leader, higher - present);
  pieces[move_group(pieces, leader, leader, higher - wanted)].next = joining;
}

static size_t top_of(const prt_piece *pieces, uint32_t leader) {
  size_t top = 0;
  for (uint32_t i = leader; i != PRT_NONE; i = pieces[i].next) {
    if (pieces[i].trial + pieces[i].bytes > top) top = pieces[i].trial + pieces[i].bytes;
  }
  return top;
}

// Raises a group's `start` past each piece of a placed group that is in the way of `piece`.
static size_t raise_past(search *s, const prt_piece *piece, size_t start, uint32_t placed) {
  for (uint32_t i = placed; i != PRT_NONE; i = s->pieces[i].next, s->budget--) {
    const prt_piece *other = &s->pieces[i];
    if (meet(piece, start + piece->shift, other, other->trial))
      start = other->trial + other->bytes - piece->shift;
  }
  return start;
}

static size_t first_fit(search *s) {
  prt_piece *pieces = s->pieces;
  size_t height = 0;
  for (uint32_t group = 0; group < s->groups; group++) {
    const uint32_t leader = s->order[group];
    size_t start = 0;
    for (size_t tried = SIZE_MAX; tried != start;) {
      tried = start;
      for (uint32_t i = leader; i != PRT_NONE; i = pieces[i].next) {
        for (uint32_t placed = 0; placed < group; placed++)
          start = raise_past(s, &pieces[i], start, s->order[placed]);
      }
      // Over all the others there is always room.
      if (s->budget < -BUDGET) tried = start = height;
    }
    for (uint32_t i = leader; i != PRT_NONE; i = pieces[i].next)
      pieces[i].trial = start + pieces[i].shift;
    if (top_of(pieces, leader) > height) height = top_of(pieces, leader);
  }
  return height;
}

static void move_earlier(uint32_t *order, uint32_t from, uint32_t to) {
  const uint32_t moved = order[from];
  memmove(order + to + 1, order + to, (from - to) * sizeof *order);
  order[to] = moved;
}

static void list_by_size(search *s, uint32_t count) {
  prt_piece *pieces = s->pieces;
  for (uint32_t i = 0; i < count; i++) pieces[i].trial = pieces[i].shift;
  for (uint32_t i = 0; i < count; i++) {
    const size_t size = pieces[i].leader == i ? top_of(pieces, i) : 0;
    if (!size) continue;
    uint32_t to = s->groups;
    while (to && top_of(pieces, s->order[to - 1]) < size) to--;
    s->order[s->groups] = i;
    move_earlier(s->order, s->groups++, to);
  }
}

size_t prt_place_pieces(prt_piece *pieces, uint32_t count, uint32_t *order, size_t goal) {
  search s = {pieces, order, 0, 1, BUDGET};
  list_by_size(&s, count);
  size_t best = SIZE_MAX;
  for (uint32_t round = 0; round < MOST_ROUNDS && best > goal && s.budget > 0; round++) {
    const size_t height = first_fit(&s);
    if (height < best) {
      best = height;
      for (uint32_t i = 0; i < count; i++) pieces[i].offset = pieces[i].trial;
    }
    for (uint32_t group = 1; group < s.groups; group++) {
      if (top_of(pieces, order[group]) <= goal) continue;
      s.random = s.random * 1664525U + 1013904223U;
      move_earlier(order, group, (s.random >> 16) % group);
    }
  }
  return best;
}
