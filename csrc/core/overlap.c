// What a function promises about overlap, and holding a plan to that. Only a promise leads here, so
// a program whose functions make none links none of it.
#include "error.h"
#include "executor.h"

// Without a keeper, asking again has no effect. A copy or a device's function promises nothing.
static void ask_function(packrt_executor *executor, const prt_plan_node *node, packrt_needs *needs,
                         packrt_error *error) {
  const packrt_model *model = executor->model;
  uint32_t index = prt_le32(node->function);
  if (index >= PRT_COPY || prt_node_arena(model, node)) return;
  const packrt_function *function = executor->functions[index];
  if (!function || !function->prepare) return;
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
  // It has accepted these very arguments.
  (void)function->prepare(&call, needs);
}

// Whether the node's scratch follows the two tensors, with room for the input to move up.
static bool has_room_to_slide(const packrt_model *model, const prt_plan_node *node,
                              const prt_plan_tensor *input, size_t output_bytes,
                              const packrt_needs *needs) {
  size_t input_bytes = prt_align(prt_bytes_of(model, input), model->alignment);
  size_t both =
      input_bytes > output_bytes ? input_bytes : prt_align(output_bytes, model->alignment);
  size_t scratch = (size_t)prt_le64(node->scratch_bytes);
  return scratch != SIZE_MAX && input->home != PRT_VARIABLE &&
         (size_t)prt_le64(node->scratch_offset) == (size_t)prt_le64(input->offset) + both &&
         prt_add(needs->lead_bytes, needs->scratch_bytes) <= both - input_bytes + scratch;
}

// Whether the output `number` may overlap the argument at `position` as it does.
static bool is_promised(const packrt_model *model, const prt_plan_node *node,
                        const packrt_needs *needs, uint32_t number, uint32_t position) {
  const prt_plan_tensor *output = prt_node_arg(model, node, prt_le16(node->input_count) + number);
  const prt_plan_tensor *input = prt_node_arg(model, node, position);
  size_t distance = (size_t)prt_le64(output->offset) - (size_t)prt_le64(input->offset);
  if (!number && position < needs->joined_inputs) {
    while (position--) distance += prt_bytes_of(model, prt_node_arg(model, node, position));
    return !distance;
  }
  bool named =
      (number < PACKRT_COUNT(needs->in_place) && needs->in_place[number] == position + 1) ||
      (!number && needs->also_in_place == position + 1);
  return named && distance == needs->part_offset &&
         (!needs->lead_bytes ||
          has_room_to_slide(model, node, input, prt_bytes_of(model, output), needs));
}

static packrt_status check_node(packrt_executor *executor, const prt_plan_node *node,
                                packrt_error *error) {
  const packrt_model *model = executor->model;
  if (prt_le32(node->function) == PRT_NOP) return PACKRT_OK;
  packrt_needs needs = {0};
  ask_function(executor, node, &needs, error);
  const uint32_t outputs = prt_le16(node->output_count);
  const uint32_t first = outputs > PRT_CHECKED_OUTPUTS ? outputs - PRT_CHECKED_OUTPUTS : 0;
  for (uint32_t number = first; number < outputs; number++) {
    uint32_t found = prt_le16(node->input_count) + number;
    const prt_plan_tensor *output = prt_node_arg(model, node, found);
    while ((found = prt_find_overlap(model, node, found, output->arena,
                                     (size_t)prt_le64(output->offset),
                                     prt_bytes_of(model, output))) != 0) {
      if (is_promised(model, node, &needs, number, --found)) continue;
      return PACKRT_FAIL(error, PACKRT_MALFORMED,
                         "the plan is damaged: '%s' overlaps '%s', which the kernel does not allow",
                         prt_string(model, output->name),
                         prt_string(model, prt_node_arg(model, node, found)->name));
    }
  }
  return PACKRT_OK;
}

packrt_status prt_check_overlaps(packrt_executor *executor, packrt_error *error) {
  const packrt_model *model = executor->model;
  for (uint32_t i = 0; i < model->counts[PACKRT_NODES]; i++) {
    packrt_status status = check_node(executor, prt_node_at(model, i), error);
    if (status != PACKRT_OK) return prt_blame_node(model, i, status, error);
  }
  return PACKRT_OK;
}

static packrt_status start_without_state(packrt_executor *executor, packrt_error *error) {
  if (executor->model->flags & PRT_PLAN_HAS_STATE) return prt_fail_on_missing_kernel(error);
  return executor->model->flags & PRT_PLAN_OVERLAPS ? prt_check_overlaps(executor, error)
                                                    : PACKRT_OK;
}

void packrt_allow_in_place(packrt_needs *needs, uint8_t input) {
  needs->also_in_place = needs->in_place[0];
  needs->in_place[0] = (uint8_t)(input + 1);
  needs->start_state = start_without_state;
}
