// Running a plan a node at a time. Between steps the executor is in the middle of a run, and so
// refuses whatever would disturb it.
#include "../core/running.h"
#include "exported.h"

// The node's function is stood in for, and its hook waits for the last band.
static packrt_status run_band(packrt_executor *executor, const prt_stepping *stepping,
                              packrt_steps *steps, const packrt_function **entry,
                              packrt_call *call) {
  const packrt_function *chain = *entry;
  const packrt_function band = PACKRT_FUNCTION(chain->name, stepping->chain_band, NULL, steps);
  const packrt_node_hook hook = executor->hook;
  *entry = &band;
  executor->hook = NULL;
  packrt_status status = prt_run_nodes(executor, call, steps->node, steps->node + 1);
  *entry = chain;
  executor->hook = hook;
  if (status != PACKRT_OK || !hook || prt_is_inside_chain(steps)) return status;
  status = hook(executor->hook_context, executor, steps->node, call->scratch->peak);
  if (status == PACKRT_OK) return status;
  return prt_blame_node(executor->model, steps->node, status, call->error);
}

static packrt_status advance(packrt_executor *executor, const prt_stepping *stepping,
                             packrt_steps *steps, packrt_call *call) {
  const uint32_t function = prt_le32(prt_node_at(executor->model, steps->node)->function);
  if (stepping->chain_band && function < PRT_COPY &&
      executor->functions[function]->run == stepping->whole_chain) {
    PACKRT_TRY(run_band(executor, stepping, steps, &executor->functions[function], call));
    if (prt_is_inside_chain(steps)) return PACKRT_OK;
  } else {
    PACKRT_TRY(prt_run_nodes(executor, call, steps->node, steps->node + 1));
  }
  steps->node = stepping->node_after ? stepping->node_after(executor, steps) : steps->node + 1;
  return PACKRT_OK;
}

static packrt_status begin_or_continue(packrt_executor *executor, packrt_steps *steps,
                                       packrt_error *error) {
  PACKRT_TRY(prt_check_ready(executor, !executor->between_steps, error));
  if (executor->between_steps) {
    if (steps->executor == executor) return PACKRT_OK;
    return PACKRT_FAIL(error, PACKRT_NOT_READY, "the run began with another packrt_steps");
  }
  PACKRT_TRY(prt_take_inputs(executor, error));
  memset(steps, 0, sizeof *steps);
  steps->executor = executor;
  return PACKRT_OK;
}

packrt_status prt_step(packrt_executor *executor, const prt_stepping *stepping, packrt_steps *steps,
                       bool *done, packrt_error *error) {
  *done = false;
  PACKRT_TRY(begin_or_continue(executor, steps, error));
  packrt_scratch scratch;
  packrt_error no_detail = {0};
  packrt_call call = prt_call_for_run(executor, &scratch, error ? error : &no_detail);
  const uint32_t node_count = executor->model->counts[PACKRT_NODES];
  executor->running = true;
  executor->between_steps = false;
  const packrt_status status =
      steps->node < node_count ? advance(executor, stepping, steps, &call) : PACKRT_OK;
  prt_scratch_reset(&scratch, NULL, 0);
  *done = status == PACKRT_OK && steps->node == node_count;
  if (*done) prt_fill_bound_outputs(executor);
  executor->running = executor->between_steps = status == PACKRT_OK && !*done;
  if (!executor->running) steps->executor = NULL;
  return status;
}

void packrt_abandon_steps(packrt_executor *executor) {
  if (executor && executor->between_steps) executor->running = executor->between_steps = false;
}
