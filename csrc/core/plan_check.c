// Checking a stored plan, so that running it cannot reach outside the plan, its weights or an
// arena, nor make a built-in kernel overwrite what it is reading.
#include "plan.h"

static bool valid_string(const packrt_model *model, uint32_t stored) {
  return prt_le32(stored) < model->counts[PRT_STRINGS];
}

// Ports count the inputs, then the outputs.
static const prt_plan_tensor *owner_of(const packrt_model *model, const prt_plan_tensor *tensor) {
  uint32_t slot = prt_le32(tensor->slot);
  int list = PACKRT_WEIGHTS;
  if (tensor->home == PRT_PORT) {
    list = slot < model->counts[PACKRT_INPUTS] ? PACKRT_INPUTS : PACKRT_OUTPUTS;
    if (list == PACKRT_OUTPUTS) slot -= model->counts[PACKRT_INPUTS];
  }
  return slot < model->counts[list] ? prt_tensor_at(model, prt_index_at(model, list, slot)) : NULL;
}

static bool valid_place(const packrt_model *model, const prt_plan_tensor *tensor) {
  size_t bytes = prt_bytes_of(model, tensor);
  if (bytes == SIZE_MAX || tensor->home > PRT_VARIABLE) return false;
  if (tensor->home == PRT_VARIABLE) {
    if (!(model->flags & PRT_PLAN_HAS_STATE)) return false;
  } else if (tensor->home != PRT_TEMPORARY) {
    const prt_plan_tensor *owner = owner_of(model, tensor);
    if (!owner || prt_bytes_of(model, owner) != bytes) return false;
    // Binding a port moves all of its tensors to one place.
    if (tensor->home == PRT_PORT && owner->offset != tensor->offset) return false;
  }
  if (tensor->home == PRT_WEIGHT) return tensor->arena == 0;
  // Only a device's arena holds weights, so nothing can overwrite a constant of the CPU's.
  if (tensor->home == PRT_RESIDENT && tensor->arena == 0) return false;
  size_t offset = prt_size(prt_le64(tensor->offset));
  return (offset & (model->alignment - 1)) == 0 &&
         prt_within(offset, bytes, (size_t)prt_le64(prt_arena_at(model, tensor->arena)->bytes));
}

uint32_t prt_find_overlap(const packrt_model *model, const prt_plan_node *node, uint32_t count,
                          uint8_t arena, size_t offset, size_t bytes) {
  for (; bytes && count; count--) {
    const prt_plan_tensor *tensor = prt_node_arg(model, node, count - 1);
    size_t start = (size_t)prt_le64(tensor->offset);
    if (tensor->home != PRT_WEIGHT && tensor->arena == arena && start < offset + bytes &&
        offset < start + prt_bytes_of(model, tensor))
      return count;
  }
  return 0;
}

static bool valid_node(const packrt_model *model, const prt_plan_node *node, uint32_t first_arg) {
  uint32_t count = prt_arg_count(node);
  uint32_t function = prt_le32(node->function);
  size_t offset = prt_size(prt_le64(node->scratch_offset));
  size_t scratch = node->scratch_bytes == UINT64_MAX ? 0 : prt_size(prt_le64(node->scratch_bytes));
  if (!valid_string(model, node->name) || prt_le32(node->first_arg) != first_arg ||
      !node->output_count || count > model->widest_call ||
      !prt_within(first_arg, count, model->counts[PRT_ARGS]) || offset & (model->alignment - 1) ||
      !prt_within(offset, scratch, (size_t)prt_le64(prt_arena_at(model, 0)->bytes))) {
    return false;
  }
  if (function == PRT_NOP) return true;
  for (uint32_t i = prt_le16(node->input_count); i < count; i++) {
    const prt_plan_tensor *output = prt_node_arg(model, node, i);
    if (prt_is_constant(output)) return false;
    if (model->flags & PRT_PLAN_WORKS_IN_PLACE || count - i > PRT_CHECKED_OUTPUTS) continue;
    if (prt_find_overlap(model, node, i, output->arena, (size_t)prt_le64(output->offset),
                         prt_bytes_of(model, output)))
      return false;
  }
  if (prt_find_overlap(model, node, count, 0, offset, scratch)) return false;
  if (function != PRT_COPY) return function < model->counts[PACKRT_FUNCTIONS];
  return count == 2 && prt_bytes_of(model, prt_node_arg(model, node, 0)) ==
                           prt_bytes_of(model, prt_node_arg(model, node, 1));
}

// Each check relies only on those before it.
static const void *check_records(const packrt_model *model) {
  const uint32_t *counts = model->counts;
  for (uint32_t i = 0; i < counts[PACKRT_ARENAS]; i++) {
    const prt_plan_arena *arena = prt_arena_at(model, i);
    if ((prt_le32(arena->device) == PACKRT_DEVICE_CPU) != (i == 0) ||
        prt_size(prt_le64(arena->bytes)) > SIZE_MAX / 2)
      return arena;
  }
  for (uint32_t i = 0; i < counts[PACKRT_FUNCTIONS]; i++) {
    const prt_plan_function *function = prt_function_at(model, i);
    if (!valid_string(model, function->name) || !valid_string(model, function->compiler))
      return function;
  }
  for (uint32_t i = 0; i < counts[PACKRT_TENSORS]; i++) {
    const prt_plan_tensor *tensor = prt_tensor_at(model, i);
    if (!valid_string(model, tensor->name) || !tensor->dtype.bits || !tensor->dtype.lanes ||
        tensor->arena >= counts[PACKRT_ARENAS] ||
        !prt_within(prt_le32(tensor->first_dim), tensor->rank, counts[PRT_DIMS])) {
      return tensor;
    }
  }
  for (int list = PACKRT_INPUTS; list <= PRT_ARGS; list++) {
    for (uint32_t i = 0; i < counts[list]; i++) {
      uint32_t index = prt_index_at(model, list, i);
      if (index >= counts[PACKRT_TENSORS]) return (const prt_plan_index *)model->sections[list] + i;
      const prt_plan_tensor *tensor = prt_tensor_at(model, index);
      bool at_home = list == PACKRT_INPUTS ? tensor->home == PRT_PORT : prt_is_constant(tensor);
      if ((list == PACKRT_INPUTS || list == PACKRT_WEIGHTS) &&
          !(at_home && prt_le32(tensor->slot) == i))
        return tensor;
    }
  }
  for (uint32_t i = 0; i < counts[PACKRT_TENSORS]; i++) {
    if (!valid_place(model, prt_tensor_at(model, i))) return prt_tensor_at(model, i);
  }
  uint32_t first_arg = 0;
  for (uint32_t i = 0; i < counts[PACKRT_NODES]; i++) {
    if (!valid_node(model, prt_node_at(model, i), first_arg)) return prt_node_at(model, i);
    first_arg += prt_arg_count(prt_node_at(model, i));
  }
  return NULL;
}

const void *prt_plan_open(packrt_model *model, const void *plan, size_t size) {
  const prt_plan_header *header = plan;
  if (size < sizeof *header) return plan;
  prt_read_plan_header(model, header);
  uint32_t strings = model->counts[PRT_STRINGS];
  if (prt_plan_locate(model, NULL) != size || !prt_valid_alignment(model->alignment) ||
      model->flags > PRT_PLAN_FLAGS ||
      (model->variable_bytes && !(model->flags & PRT_PLAN_HAS_STATE)) ||
      model->counts[PACKRT_ARENAS] - 1 >= PRT_MAX_DEVICES ||
      model->widest_call > model->counts[PRT_ARGS] || !strings) {
    return plan;
  }
  prt_plan_locate(model, plan);
  return ((const char *)model->sections[PRT_STRINGS])[strings - 1] ? plan : check_records(model);
}
