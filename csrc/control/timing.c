// A profile from the caller's own counter.
#include "../core/error.h"
#include "../core/executor.h"
#include "packrt/control.h"

typedef struct timed_run {
  packrt_counter counter;
  packrt_node_time *times;
  uint32_t node_began;
  packrt_node_hook hook;
  void *hook_context;
} timed_run;

static packrt_status record_time(void *context, const packrt_executor *executor, uint32_t node,
                                 size_t scratch_bytes) {
  timed_run *run = context;
  run->times[node].ticks += (uint32_t)(run->counter() - run->node_began);
  if (run->hook) PACKRT_TRY(run->hook(run->hook_context, executor, node, scratch_bytes));
  run->node_began = run->counter();
  return PACKRT_OK;
}

packrt_status packrt_run_timed(packrt_executor *executor, packrt_counter counter,
                               packrt_node_time *times, size_t capacity, packrt_error *error) {
  PACKRT_TRY(prt_check_ready(executor, true, error));
  const packrt_model *model = executor->model;
  const uint32_t nodes = model->counts[PACKRT_NODES];
  if (!counter || !times)
    return PACKRT_FAIL(error, PACKRT_MISMATCH, "a profile needs a counter and room for the times");
  if (capacity < nodes) {
    return PRT_FAIL_SIZES(error, PACKRT_NO_MEMORY, nodes, capacity,
                          "the model has %u nodes, but there is room for %zu times",
                          (unsigned)nodes, capacity);
  }
  memset(times, 0, capacity * sizeof *times);
  for (uint32_t i = 0; i < nodes; i++)
    times[i].kernel = prt_node_function_name(model, prt_node_at(model, i));
  timed_run run = {counter, times, 0, executor->hook, executor->hook_context};
  packrt_set_hook(executor, record_time, &run);
  run.node_began = counter();
  const packrt_status status = packrt_run(executor, error);
  packrt_set_hook(executor, run.hook, run.hook_context);
  return status;
}
