#include "plan.h"

#include "error.h"
#include "tensor.h"

size_t prt_plan_locate(packrt_model *model, const void *plan) {
  static const uint8_t record_bytes[PRT_SECTIONS] = {
      [PACKRT_ARENAS] = sizeof(prt_plan_arena),
      [PACKRT_TENSORS] = sizeof(prt_plan_tensor),
      [PACKRT_NODES] = sizeof(prt_plan_node),
      [PACKRT_FUNCTIONS] = sizeof(prt_plan_function),
      [PACKRT_INPUTS] = sizeof(prt_plan_index),
      [PACKRT_OUTPUTS] = sizeof(prt_plan_index),
      [PACKRT_WEIGHTS] = sizeof(prt_plan_index),
      [PRT_ARGS] = sizeof(prt_plan_index),
      [PRT_DIMS] = sizeof(int64_t),
      [PRT_STRINGS] = 1,
  };
  prt_carver carver = {(uint8_t *)plan, sizeof(prt_plan_header)};
  for (int section = 0; section < PRT_SECTIONS; section++) {
    model->sections[section] = prt_carve(&carver, model->counts[section], record_bytes[section]);
  }
  return carver.used;
}

static const int64_t *stored_shape(const packrt_model *model, const prt_plan_tensor *tensor) {
  return (const int64_t *)model->sections[PRT_DIMS] + prt_le32(tensor->first_dim);
}

size_t prt_bytes_of(const packrt_model *model, const prt_plan_tensor *tensor) {
  return prt_shape_bytes(prt_element_bytes(prt_dtype_of(tensor)), tensor->rank,
                         stored_shape(model, tensor), true);
}

const char *prt_node_function_name(const packrt_model *model, const prt_plan_node *node) {
  uint32_t function = prt_le32(node->function);
  if (function >= PRT_COPY) return function == PRT_NOP ? "__nop" : "__copy";
  return prt_string(model, prt_function_at(model, function)->name);
}

uint32_t packrt_model_count(const packrt_model *model, packrt_list list) {
  return model && model->plan && (uint32_t)list <= PACKRT_WEIGHTS ? model->counts[list] : 0;
}

const void *packrt_model_plan(const packrt_model *model, size_t *size) {
  packrt_model counted = *model;
  *size = model->plan ? prt_plan_locate(&counted, NULL) : 0;
  return model->plan;
}

bool packrt_model_tensor(const packrt_model *model, packrt_list list, uint32_t index,
                         packrt_tensor_info *info) {
  if (index >= packrt_model_count(model, list)) return false;
  if (list >= PACKRT_INPUTS) {
    index = prt_index_at(model, (int)list, index);
  } else if (list != PACKRT_TENSORS) {
    return false;
  }
  const prt_plan_tensor *tensor = prt_tensor_at(model, index);
  *info = (packrt_tensor_info){
      .name = prt_string(model, tensor->name),
      .index = index,
      .dtype = prt_dtype_of(tensor),
      .rank = tensor->rank,
      .stored_shape = stored_shape(model, tensor),
      .bytes = prt_bytes_of(model, tensor),
      .device = (int32_t)prt_le32(prt_arena_at(model, tensor->arena)->device),
      .in_arena = tensor->home != PRT_WEIGHT,
      .offset = (size_t)prt_le64(tensor->offset),
      .weight = prt_is_constant(tensor) ? prt_weight(model, prt_le32(tensor->slot)) : NULL,
  };
  return true;
}

int64_t packrt_tensor_dim(const packrt_tensor_info *info, int32_t axis) {
  if (axis < 0 || axis >= info->rank) return -1;
  return (int64_t)prt_le64(((const uint64_t *)info->stored_shape)[axis]);
}

bool packrt_model_node(const packrt_model *model, uint32_t index, packrt_node_info *info) {
  if (index >= packrt_model_count(model, PACKRT_NODES)) return false;
  const prt_plan_node *node = prt_node_at(model, index);
  bool known = node->scratch_bytes != UINT64_MAX;
  *info = (packrt_node_info){
      .name = prt_string(model, node->name),
      .function = prt_node_function_name(model, node),
      .input_count = prt_le16(node->input_count),
      .output_count = prt_le16(node->output_count),
      .scratch_known = known,
      .scratch_offset = (size_t)prt_le64(node->scratch_offset),
      .scratch_bytes = known ? (size_t)prt_le64(node->scratch_bytes) : 0,
  };
  return true;
}

bool packrt_model_function(const packrt_model *model, uint32_t index, packrt_function_info *info) {
  if (index >= packrt_model_count(model, PACKRT_FUNCTIONS)) return false;
  info->name = prt_string(model, prt_function_at(model, index)->name);
  info->compiler = prt_string(model, prt_function_at(model, index)->compiler);
  return true;
}

bool packrt_model_arena(const packrt_model *model, uint32_t index, packrt_arena_info *info) {
  if (index >= packrt_model_count(model, PACKRT_ARENAS)) return false;
  info->device = (int32_t)prt_le32(prt_arena_at(model, index)->device);
  info->bytes = (size_t)prt_le64(prt_arena_at(model, index)->bytes);
  info->alignment = model->alignment;
  return true;
}

uint32_t packrt_model_argument(const packrt_model *model, uint32_t node, uint32_t position) {
  if (node >= packrt_model_count(model, PACKRT_NODES)) return UINT32_MAX;
  const prt_plan_node *record = prt_node_at(model, node);
  if (position >= prt_arg_count(record)) return UINT32_MAX;
  return prt_index_at(model, PRT_ARGS, prt_le32(record->first_arg) + position);
}

static const char *input_name(const packrt_model *model, uint32_t index) {
  return prt_string(model, prt_tensor_at(model, prt_index_at(model, PACKRT_INPUTS, index))->name);
}

packrt_status packrt_model_find_input(const packrt_model *model, const char *name, uint32_t *index,
                                      packrt_error *error) {
  uint32_t count = packrt_model_count(model, PACKRT_INPUTS);
  for (*index = 0; *index < count; ++*index) {
    if (prt_same_text(input_name(model, *index), name)) return PACKRT_OK;
  }
  (void)PACKRT_FAIL(error, PACKRT_NOT_FOUND, "no input is named '%s'; the model has", name);
  for (uint32_t i = 0; PRT_MESSAGES && i < count && i < 100; i++) {
    PACKRT_NOTE(error, "%s '%s'", i ? "," : "", input_name(model, i));
  }
  if (!count) PACKRT_NOTE(error, " none");
  return PACKRT_NOT_FOUND;
}
