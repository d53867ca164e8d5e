// Starting a plan with state.
#include "state.h"

packrt_status prt_check_and_start_state(packrt_executor *executor, packrt_error *error) {
  const packrt_model *model = executor->model;
  if (!(model->flags & PRT_PLAN_HAS_STATE)) {
    return PACKRT_FAIL(error, PACKRT_NOT_READY,
                       "the model has variables or loops, but was planned without "
                       "packrt_graph_bind_state");
  }
  PACKRT_TRY(prt_check_overlaps(executor, error));
  PACKRT_TRY(prt_start_loops(executor, error));
  return prt_start_variables(executor, error);
}
