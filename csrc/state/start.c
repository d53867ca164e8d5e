// Starting a plan with state. There, a node's output may be its input if its kernel promises so.
#include "state.h"

// Without a keeper, asking again has no effect. A copy or a device's function promises nothing.
static packrt_status ask_kernel(packrt_executor *executor, const prt_plan_node *node,
                                packrt_needs *needs, packrt_error *error) {
  const packrt_model *model = executor->model;
  uint32_t index = prt_le32(node->function);
  if (index >= PRT_COPY || prt_node_arena(model, node)) return PACKRT_OK;
  const packrt_function *function = executor->functions[index];
  if (!function || !function->prepare) return PACKRT_OK;
  packrt_call call = {.function = function,
                      .args = prt_build_args(executor, node),
                      .count = (int32_t)prt_arg_count(node),
                      .output_count = prt_le16(node->output_count),
                      .error = error,
                      .table = executor->options.functions};
  for (int32_t i = 0; i < call.count; i++) {
    if (!prt_is_constant(prt_node_arg(model, node, (uint32_t)i)))
      call.args[i].as.tensor->data = NULL;
  }
  return function->prepare(&call, needs);
}

static packrt_status check_output(packrt_executor *executor, const prt_plan_node *node,
                                  uint32_t position, packrt_error *error) {
  const packrt_model *model = executor->model;
  const prt_plan_tensor *output = prt_node_arg(model, node, position);
  size_t offset = (size_t)prt_le64(output->offset);
  size_t bytes = prt_bytes_of(model, output);
  uint32_t found = prt_find_overlap(model, node, position, output->arena, offset, bytes);
  if (!found) return PACKRT_OK;
  packrt_needs needs = {0};
  PACKRT_TRY(ask_kernel(executor, node, &needs, error));
  const prt_plan_tensor *other = prt_node_arg(model, node, found - 1);
  uint32_t number = position - prt_le16(node->input_count);
  bool promised = number < PACKRT_COUNT(needs.in_place) && needs.in_place[number] == found;
  if (promised && other->offset == output->offset && prt_bytes_of(model, other) == bytes &&
      !prt_find_overlap(model, node, found - 1, output->arena, offset, bytes))
    return PACKRT_OK;
  return PACKRT_FAIL(error, PACKRT_MALFORMED,
                     "the plan is damaged: '%s' overlaps '%s', which the kernel does not allow",
                     prt_string(model, output->name), prt_string(model, other->name));
}

static packrt_status check_outputs(packrt_executor *executor, const prt_plan_node *node,
                                   packrt_error *error) {
  if (prt_le32(node->function) == PRT_NOP) return PACKRT_OK;
  uint32_t count = prt_arg_count(node);
  for (uint32_t i = prt_le16(node->input_count); i < count; i++) {
    if (count - i <= PRT_CHECKED_OUTPUTS) PACKRT_TRY(check_output(executor, node, i, error));
  }
  return PACKRT_OK;
}

packrt_status prt_check_and_start_state(packrt_executor *executor, packrt_error *error) {
  const packrt_model *model = executor->model;
  if (!(model->flags & PRT_PLAN_HAS_STATE)) {
    return PACKRT_FAIL(error, PACKRT_NOT_READY,
                       "the model has variables or loops, but was planned without "
                       "packrt_graph_bind_state");
  }
  for (uint32_t i = 0; i < model->counts[PACKRT_NODES]; i++) {
    packrt_status status = check_outputs(executor, prt_node_at(model, i), error);
    if (status != PACKRT_OK) return prt_blame_node(model, i, status, error);
  }
  PACKRT_TRY(prt_start_loops(executor, error));
  return prt_start_variables(executor, error);
}
