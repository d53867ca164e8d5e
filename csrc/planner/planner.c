// First fit reaches the best packing if it gets the blocks in the right order, so this searches for
// an order: by time, then by size, then again and again with a block that stuck out moved earlier.
// It stops at the lower bound, or when its budget is spent. The same input gives the same result.
#include "planner.h"

#include "../core/bytes.h"

enum {
  SWEEP_WINDOW = 256,    // live blocks that the first sweep looks between, which keeps it linear
  SEARCH_BLOCKS = 4096,  // a round of the search is quadratic, so larger graphs only get sweeps
  QUICK_BUDGET = 1 << 14,
  THOROUGH_BUDGET = 1 << 25,
  MOST_ROUNDS = 4000,
};

// Also puts the blocks in the order of time.
static size_t lower_bound(prt_block *blocks, uint32_t count, size_t *live_bytes, uint32_t steps) {
  memset(live_bytes, 0, (steps + 1) * sizeof *live_bytes);
  for (uint32_t i = 0; i < count; i++) {
    blocks[i].order = i;
    live_bytes[blocks[i].first] += blocks[i].bytes;
    live_bytes[blocks[i].last + 1] -= blocks[i].bytes;
  }
  size_t live = 0;
  size_t peak = 0;
  for (uint32_t step = 0; step < steps; step++) {
    live += live_bytes[step];
    if (live > peak) peak = live;
  }
  return peak;
}

// Gives each block, in order, the lowest free offset. Placed blocks form a list by offset. A sweep
// has a `window`. It goes in time order, drops the dead from the list, and turns the lowest into a
// floor when the list is longer than that.
static size_t first_fit(prt_block *blocks, uint32_t count, uint32_t window) {
  uint32_t lowest = PRT_NONE;
  uint32_t listed = 0;
  uint32_t floor_until = 0;
  size_t floor = 0;
  size_t height = 0;
  for (uint32_t i = 0; i < count; i++) {
    uint32_t index = blocks[i].order;
    prt_block *block = &blocks[index];
    if (window && listed > window) {
      const prt_block *sunk = &blocks[lowest];
      if (sunk->trial + sunk->bytes > floor) floor = sunk->trial + sunk->bytes;
      if (sunk->last > floor_until) floor_until = sunk->last;
      lowest = sunk->above;
      listed--;
    }
    if (block->first > floor_until) floor = 0;
    size_t offset = floor;
    uint32_t *insert_at = &lowest;
    for (uint32_t *link = &lowest; *link != PRT_NONE;) {
      prt_block *other = &blocks[*link];
      if (window && other->last < block->first) {
        *link = other->above;
        listed--;
        continue;
      }
      if (other->trial >= offset + block->bytes) break;
      bool together = other->first <= block->last && block->first <= other->last;
      if (together && other->trial + other->bytes > offset) offset = other->trial + other->bytes;
      link = &other->above;
    }
    while (*insert_at != PRT_NONE && blocks[*insert_at].trial < offset)
      insert_at = &blocks[*insert_at].above;
    block->trial = offset;
    block->above = *insert_at;
    *insert_at = index;
    listed++;
    if (offset + block->bytes > height) height = offset + block->bytes;
  }
  return height;
}

// A number below `limit`, which is at most 65,536.
static uint32_t random_below(uint32_t *state, uint32_t limit) {
  *state = *state * 1664525U + 1013904223U;
  return (*state >> 16) * limit >> 16;
}

// Sorts the blocks by size, or else moves each one that ends past `goal` to a random earlier place.
static void reorder(prt_block *blocks, uint32_t count, bool by_size, size_t goal,
                    uint32_t *random) {
  for (uint32_t i = 1; i < count; i++) {
    uint32_t moved = blocks[i].order;
    const prt_block *block = &blocks[moved];
    uint32_t earliest = 0;
    if (!by_size) earliest = block->trial + block->bytes > goal ? random_below(random, i) : i;
    uint32_t to = i;
    for (; to > earliest; to--) {
      uint32_t before = blocks[to - 1].order;
      if (by_size && blocks[before].bytes >= block->bytes) break;
      blocks[to].order = before;
    }
    blocks[to].order = moved;
  }
}

size_t prt_place_blocks(prt_block *blocks, uint32_t count, size_t *live_bytes, uint32_t steps,
                        bool thorough) {
  size_t goal = lower_bound(blocks, count, live_bytes, steps);
  int32_t budget = thorough ? THOROUGH_BUDGET : QUICK_BUDGET;
  uint32_t random = 1;
  size_t best = SIZE_MAX;
  uint32_t window = SWEEP_WINDOW;
  for (uint32_t round = 0; round < MOST_ROUNDS; round++) {
    size_t height = first_fit(blocks, count, window);
    if (height < best) {
      best = height;
      for (uint32_t i = 0; i < count; i++) blocks[i].offset = blocks[i].trial;
    }
    if (best <= goal || budget < 0) break;
    if (count > SEARCH_BLOCKS) {
      // A wider sweep is slower, so it is kept for when the first has wasted much.
      if (round || best - goal < goal / 4) break;
      window = SEARCH_BLOCKS;
      continue;
    }
    window = 0;
    budget -= (int32_t)(count * count);
    reorder(blocks, count, round == 0, goal, &random);
  }
  return best;
}
