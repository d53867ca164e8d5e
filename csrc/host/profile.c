#include "../core/executor.h"
#include "clock.h"
#include "poll.h"

typedef struct profile {
  packrt_node_cost *costs;
  prt_poll poll;
  bool first_run;
  int64_t started;
} profile;

static packrt_status record(void *context, const packrt_executor *executor, uint32_t node,
                            size_t scratch_bytes) {
  (void)executor;
  profile *state = context;
  double seconds = (double)(prt_nanoseconds() - state->started) * 1e-9;
  packrt_node_cost *cost = &state->costs[node];
  if (state->first_run || seconds < cost->seconds) cost->seconds = seconds;
  if (state->first_run || scratch_bytes > cost->scratch_bytes) cost->scratch_bytes = scratch_bytes;
  packrt_status status = state->poll ? state->poll() : PACKRT_OK;
  state->started = prt_nanoseconds();
  return status;
}

packrt_status prt_profile(packrt_executor *executor, int runs, packrt_node_cost *costs,
                          prt_poll poll, packrt_error *error) {
  PACKRT_TRY(prt_check_ready(executor, true, error));
  packrt_node_hook callers_hook = executor->hook;
  void *callers_context = executor->hook_context;
  profile state = {costs, poll, true, 0};
  packrt_set_hook(executor, record, &state);
  packrt_status status;
  do {
    state.started = prt_nanoseconds();
    status = packrt_run(executor, error);
    state.first_run = false;
  } while (status == PACKRT_OK && --runs > 0);
  packrt_set_hook(executor, callers_hook, callers_context);
  return status;
}

packrt_status packrt_profile(packrt_executor *executor, int runs, packrt_node_cost *costs,
                             packrt_error *error) {
  return prt_profile(executor, runs, costs, NULL, error);
}
