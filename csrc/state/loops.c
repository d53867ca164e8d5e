// A loop is a range of nodes: from the one after its last carried value's, up to its `repeat`.
#include "../control/exported.h"
#include "state.h"

static bool is_repeat(const packrt_executor *executor, uint32_t index) {
  return prt_is_prepared_by(executor, prt_node_at(executor->model, index), packrt_prepare_repeat);
}

static uint32_t count_of(const packrt_executor *executor, uint32_t repeat) {
  const prt_plan_node *node = prt_node_at(executor->model, repeat);
  const prt_plan_tensor *count = prt_node_arg(executor->model, node, prt_arg_count(node) - 2);
  return *(const uint32_t *)prt_tensor_data(executor, count);
}

// Whether the loop that ends at `repeat` starts after the node `index`.
static bool opens(const packrt_model *model, uint32_t index, uint32_t repeat) {
  const prt_plan_node *node = prt_node_at(model, index);
  const prt_plan_node *end = prt_node_at(model, repeat);
  return prt_arg_index(model, node, prt_arg_count(node) - 1) ==
         prt_arg_index(model, end, prt_arg_count(end) - 3);
}

typedef struct running_loop {
  uint32_t first;
  uint32_t repeat;
  uint32_t steps_left;
} running_loop;

// The steps are counted here, where no tensor of a damaged plan can reach.
static packrt_status run_loops(packrt_executor *executor, packrt_node_runner run, void *context) {
  const packrt_model *model = executor->model;
  const uint32_t node_count = model->counts[PACKRT_NODES];
  running_loop loops[PRT_MAX_LOOP_DEPTH];
  uint32_t depth = 0;
  for (uint32_t next = 0; next < node_count;) {
    uint32_t repeat = next;
    while (repeat < node_count && !is_repeat(executor, repeat)) repeat++;
    if (repeat == node_count) return run(executor, context, next, node_count);
    PACKRT_TRY(run(executor, context, next, repeat + 1));
    if (!depth || loops[depth - 1].repeat != repeat) {
      uint32_t first = repeat;
      while (!opens(model, first - 1, repeat)) first--;
      loops[depth++] = (running_loop){first, repeat, count_of(executor, repeat) - 1};
    }
    running_loop *loop = &loops[depth - 1];
    // With no loop inside it, every step is this same range.
    for (; loop->first >= next && loop->steps_left; loop->steps_left--) {
      PACKRT_TRY(run(executor, context, loop->first, repeat + 1));
    }
    if (loop->steps_left) {
      loop->steps_left--;
      next = loop->first;
    } else {
      depth--;
      next = repeat + 1;
    }
  }
  return PACKRT_OK;
}

uint32_t prt_node_after(const packrt_executor *executor, packrt_steps *steps) {
  _Static_assert(PACKRT_COUNT(steps->rounds_left) == PRT_MAX_LOOP_DEPTH, "one for each loop");
  const uint32_t node = steps->node;
  if (!is_repeat(executor, node)) return node + 1;
  if (!steps->depth || steps->last_nodes[steps->depth - 1] != node) {
    uint32_t first = node;
    while (!opens(executor->model, first - 1, node)) first--;
    steps->first_nodes[steps->depth] = first;
    steps->last_nodes[steps->depth] = node;
    steps->rounds_left[steps->depth++] = count_of(executor, node);
  }
  if (--steps->rounds_left[steps->depth - 1]) return steps->first_nodes[steps->depth - 1];
  steps->depth--;
  return node + 1;
}

static packrt_status badly_nested(const packrt_model *model, uint32_t repeat, packrt_error *error) {
  (void)PACKRT_FAIL(error, PACKRT_MALFORMED, "a loop has no start, or crosses another");
  return prt_blame_node(model, repeat, PACKRT_MALFORMED, error);
}

// Goes backwards, since a loop is known by its end.
packrt_status prt_start_loops(packrt_executor *executor, packrt_error *error) {
  const packrt_model *model = executor->model;
  uint32_t repeats[PRT_MAX_LOOP_DEPTH];
  uint32_t steps[PRT_MAX_LOOP_DEPTH + 1] = {1};  // by depth, with those of the loops around
  uint32_t depth = 0;
  for (uint32_t index = model->counts[PACKRT_NODES]; index--;) {
    if (depth && opens(model, index, repeats[depth - 1])) depth--;
    for (uint32_t outer = 0; outer < depth; outer++) {
      if (opens(model, index, repeats[outer])) return badly_nested(model, repeats[outer], error);
    }
    if (!is_repeat(executor, index)) continue;
    uint32_t count = count_of(executor, index);
    if (depth == PRT_MAX_LOOP_DEPTH || !count || count > PRT_MAX_LOOP_STEPS / steps[depth]) {
      (void)PACKRT_FAIL(error, PACKRT_TOO_LARGE,
                        "loops may nest %d deep, and take from 1 to %d steps in all",
                        PRT_MAX_LOOP_DEPTH, PRT_MAX_LOOP_STEPS);
      return prt_blame_node(model, index, PACKRT_TOO_LARGE, error);
    }
    steps[depth + 1] = steps[depth] * count;
    repeats[depth++] = index;
    executor->run_loops = run_loops;
  }
  return depth ? badly_nested(model, repeats[depth - 1], error) : PACKRT_OK;
}
