// The parts of a run, which running in steps shares. Those with one caller here are inline, so that
// a program that never steps pays for no call.
#ifndef PRT_RUNNING_H
#define PRT_RUNNING_H

#include "error.h"
#include "executor.h"

// As memmove, which is large in a microcontroller's C library. These bytes seldom overlap.
void prt_move_bytes(void *destination, const void *source, size_t size);

// A packrt_node_runner, whose context is from prt_call_for_run.
packrt_status prt_run_nodes(packrt_executor *executor, void *context, uint32_t first, uint32_t end);

static inline packrt_call prt_call_for_run(const packrt_executor *executor, packrt_scratch *scratch,
                                           packrt_error *error) {
  prt_scratch_init(scratch, executor->options.heap, executor->model->alignment);
#if PRT_TWO_PARTS
  if (executor->in_two_parts) {
    scratch->fast_columns = executor->arenas[PRT_COLUMNS];
    scratch->fast_column_bytes =
        (size_t)(executor->arenas[PRT_COLUMNS_END] - scratch->fast_columns);
  }
#endif
  error->status = PACKRT_OK;
  return (packrt_call){.error = error,
                       .table = executor->options.functions,
                       .scratch = scratch,
                       .pool = executor->options.pool,
                       .type_codes = executor->type_codes};
}

// Checks that they are set. Those that the run may overwrite must then be set again.
static inline packrt_status prt_take_inputs(packrt_executor *executor, packrt_error *error) {
  const packrt_model *model = executor->model;
  for (uint32_t i = 0; i < model->counts[PACKRT_INPUTS]; i++) {
    if (executor->input_set[i] || executor->bound[i]) continue;
    uint32_t tensor = prt_index_at(model, PACKRT_INPUTS, i);
    (void)PACKRT_FAIL(error, PACKRT_NOT_READY,
                      "'%s' is not set: it is an input, or a weight that the params lack",
                      prt_string(model, prt_tensor_at(model, tensor)->name));
    PRT_SET(error, tensor, (int32_t)tensor);
    return PACKRT_NOT_READY;
  }
  if (model->flags & PRT_PLAN_REUSES_INPUTS) {
    memset(executor->input_set, 0, model->counts[PACKRT_INPUTS] * sizeof(bool));
  }
  return PACKRT_OK;
}

// An output that is also an input, a weight or an earlier output was not written through its
// binding.
static inline void prt_fill_bound_outputs(const packrt_executor *executor) {
  const packrt_model *model = executor->model;
  for (uint32_t i = 0; i < model->counts[PACKRT_OUTPUTS]; i++) {
    void *bound = executor->bound[model->counts[PACKRT_INPUTS] + i];
    const prt_plan_tensor *tensor = prt_tensor_at(model, prt_index_at(model, PACKRT_OUTPUTS, i));
    const void *data = prt_tensor_data(executor, tensor);
    if (bound && bound != data) prt_move_bytes(bound, data, prt_bytes_of(model, tensor));
  }
}

#endif
