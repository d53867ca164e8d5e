#include <stdlib.h>

#include "../core/executor.h"
#include "file.h"
#include "os/os.h"
#include "poll.h"

typedef struct profile {
  packrt_node_cost *costs;  // of the current run, in which a loop's node comes at each step
  prt_poll poll;
  int64_t started;
} profile;

static packrt_status record(void *context, const packrt_executor *executor, uint32_t node,
                            size_t scratch_bytes) {
  (void)executor;
  profile *state = context;
  double seconds = (double)(prt_os_nanoseconds() - state->started) * 1e-9;
  packrt_node_cost *cost = &state->costs[node];
  cost->seconds += seconds;
  if (scratch_bytes > cost->scratch_bytes) cost->scratch_bytes = scratch_bytes;
  packrt_status status = state->poll ? state->poll() : PACKRT_OK;
  state->started = prt_os_nanoseconds();
  return status;
}

static void merge(packrt_node_cost *costs, const packrt_node_cost *latest, uint32_t count,
                  bool first_run) {
  for (uint32_t i = 0; i < count; i++) {
    if (first_run || latest[i].seconds < costs[i].seconds) costs[i].seconds = latest[i].seconds;
    if (first_run || latest[i].scratch_bytes > costs[i].scratch_bytes)
      costs[i].scratch_bytes = latest[i].scratch_bytes;
  }
}

packrt_status prt_profile(packrt_executor *executor, int runs, packrt_node_cost *costs,
                          prt_poll poll, packrt_error *error) {
  PACKRT_TRY(prt_check_ready(executor, true, error));
  packrt_node_hook callers_hook = executor->hook;
  void *callers_context = executor->hook_context;
  uint32_t count = executor->model->counts[PACKRT_NODES];
  profile state = {prt_allocate(count * sizeof *costs, error), poll, 0};
  if (!state.costs) return PACKRT_NO_MEMORY;
  packrt_set_hook(executor, record, &state);
  packrt_status status;
  bool first_run = true;
  do {
    memset(state.costs, 0, count * sizeof *costs);
    state.started = prt_os_nanoseconds();
    status = packrt_run(executor, error);
    merge(costs, state.costs, count, first_run);
    first_run = false;
  } while (status == PACKRT_OK && --runs > 0);
  packrt_set_hook(executor, callers_hook, callers_context);
  free(state.costs);
  return status;
}

packrt_status packrt_profile(packrt_executor *executor, int runs, packrt_node_cost *costs,
                             packrt_error *error) {
  return prt_profile(executor, runs, costs, NULL, error);
}
