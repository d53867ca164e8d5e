#include "walk.h"

int32_t prt_check_walk(const packrt_call *call, int32_t index, int32_t first_size,
                       int32_t second_size) {
  const prt_walk_loop *rows = prt_data(call, index);
  int32_t count = prt_elements(call, index) / 3;
  if (count < 2 || count > PACKRT_MAX_RANK + 1) return -1;
  int64_t steps = 1;
  for (int32_t i = 1; i < count; i++) {
    steps *= rows[i].length;
    if (steps < 0 || steps > INT32_MAX || rows[i].length < 0) return -1;
  }
  for (int side = 0; steps && side < 2; side++) {
    int64_t lowest = rows[0].strides[side];
    int64_t highest = lowest;
    for (int32_t i = 1; i < count; i++) {
      int64_t span = (int64_t)(rows[i].length - 1) * rows[i].strides[side];
      *(span < 0 ? &lowest : &highest) += span;
      if (lowest < 0 || highest >= (side ? second_size : first_size)) return -1;
    }
  }
  return (int32_t)steps;
}

prt_walk prt_start_walk(const packrt_call *call, int32_t index) {
  const prt_walk_loop *rows = prt_data(call, index);
  int32_t count = prt_elements(call, index) / 3;
  prt_walk walk = {
      .outer = rows + 1, .inner = rows[count - 1], .outer_count = count - 2, .run = -1};
  walk.runs = walk.inner.length > 0;
  for (int32_t i = 0; i < walk.outer_count; i++) walk.runs *= walk.outer[i].length;
  return walk;
}

bool prt_next_run(prt_walk *walk) {
  if (++walk->run >= walk->runs) return false;
  memcpy(walk->offsets, walk->outer[-1].strides, sizeof walk->offsets);
  int32_t rest = walk->run;
  for (int32_t i = walk->outer_count - 1; rest; i--) {
    const prt_walk_loop *loop = &walk->outer[i];
    int32_t position = rest;
    rest = i ? rest / loop->length : 0;
    position -= rest * loop->length;
    walk->offsets[0] += position * loop->strides[0];
    walk->offsets[1] += position * loop->strides[1];
  }
  return true;
}
