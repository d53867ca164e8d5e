// Where an executor's variables are, and putting them back.
#include "state.h"

size_t packrt_variable_bytes(const packrt_model *model) {
  return model && model->plan ? model->variable_bytes : 0;
}

bool packrt_model_variable(const packrt_model *model, uint32_t index, packrt_tensor_info *info) {
  for (uint32_t i = 0; i < packrt_model_count(model, PACKRT_NODES); i++) {
    const prt_plan_node *node = prt_node_at(model, i);
    if (prt_same_text(prt_node_function_name(model, node), PRT_VARIABLE_KERNEL) && index-- == 0) {
      uint32_t output = prt_arg_index(model, node, prt_arg_count(node) - 1);
      return packrt_model_tensor(model, PACKRT_TENSORS, output, info);
    }
  }
  return false;
}

static size_t first_variable_offset(const packrt_model *model) {
  return (size_t)prt_le64(prt_arena_at(model, 0)->bytes) - model->variable_bytes;
}

static void reset(const packrt_executor *executor) {
  const packrt_model *model = executor->model;
  if (!model->variable_bytes) return;
  // The padding too, so that equal states are equal bytes.
  memset((void *)(executor->variable_origin + first_variable_offset(model)), 0,
         model->variable_bytes);
  for (uint32_t i = 0; i < model->counts[PACKRT_NODES]; i++) {
    const prt_plan_node *node = prt_node_at(model, i);
    if (!prt_is_prepared_by(executor, node, packrt_prepare_variable)) continue;
    const prt_plan_tensor *initial = prt_node_arg(model, node, 0);
    const prt_plan_tensor *variable = prt_node_arg(model, node, 1);
    prt_fill(prt_tensor_data(executor, variable), prt_bytes_of(model, variable),
             prt_tensor_data(executor, initial), prt_bytes_of(model, initial));
  }
}

packrt_status packrt_reset(packrt_executor *executor, packrt_error *error) {
  PACKRT_TRY(prt_check_ready(executor, true, error));
  reset(executor);
  return PACKRT_OK;
}

// Whether the variables lie from `boundary` on, in order, and everything else before it.
static bool kept_apart(const packrt_executor *executor, size_t boundary) {
  const packrt_model *model = executor->model;
  for (uint32_t i = 0; i < model->counts[PACKRT_TENSORS]; i++) {
    const prt_plan_tensor *tensor = prt_tensor_at(model, i);
    size_t offset = (size_t)prt_le64(tensor->offset);
    if (tensor->home == PRT_VARIABLE) {
      if (tensor->arena || offset < boundary) return false;
    } else if (!tensor->arena && tensor->home != PRT_WEIGHT) {
      if (!prt_within(offset, prt_bytes_of(model, tensor), boundary)) return false;
    }
  }
  size_t taken = boundary;
  for (uint32_t i = 0; i < model->counts[PACKRT_NODES]; i++) {
    const prt_plan_node *node = prt_node_at(model, i);
    size_t scratch = node->scratch_bytes == UINT64_MAX ? 0 : (size_t)prt_le64(node->scratch_bytes);
    if (!prt_within((size_t)prt_le64(node->scratch_offset), scratch, boundary)) return false;
    if (!prt_is_prepared_by(executor, node, packrt_prepare_variable)) continue;
    const prt_plan_tensor *variable = prt_node_arg(model, node, 1);
    size_t offset = (size_t)prt_le64(variable->offset);
    if (variable->home != PRT_VARIABLE || offset < taken) return false;
    taken = offset + prt_bytes_of(model, variable);
  }
  return true;
}

packrt_status prt_start_variables(packrt_executor *executor, packrt_error *error) {
  const packrt_model *model = executor->model;
  size_t boundary = first_variable_offset(model);
  if (model->variable_bytes > prt_le64(prt_arena_at(model, 0)->bytes) ||
      boundary & (model->alignment - 1) || !kept_apart(executor, boundary)) {
    return PACKRT_FAIL(error, PACKRT_MALFORMED,
                       "the plan is damaged: its variables do not have memory of their own");
  }
  void *given = executor->options.variables;
  if (!given) {
    executor->variable_origin = (uintptr_t)executor->arenas[0];
    reset(executor);
    return PACKRT_OK;
  }
  if (executor->options.variable_bytes < model->variable_bytes) {
    return PRT_FAIL_SIZES(error, PACKRT_NO_MEMORY, model->variable_bytes,
                          executor->options.variable_bytes,
                          "the variables need %zu bytes, but %zu were given",
                          (size_t)model->variable_bytes, executor->options.variable_bytes);
  }
  if (!prt_is_aligned(given, model->alignment)) {
    return PACKRT_FAIL(error, PACKRT_MISMATCH, "the variables' memory must be aligned to %u bytes",
                       (unsigned)model->alignment);
  }
  executor->variable_origin = (uintptr_t)given - boundary;
  return PACKRT_OK;
}
