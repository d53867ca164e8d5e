// Running the nodes of a plan.
#include "running.h"

void *prt_tensor_data(const packrt_executor *executor, const prt_plan_tensor *tensor) {
  size_t offset = (size_t)prt_le64(tensor->offset);
  if (tensor->home != PRT_TEMPORARY) {
    uint32_t slot = prt_le32(tensor->slot);
    if (tensor->home == PRT_WEIGHT) return (void *)prt_native_weight(executor, slot);
    if (tensor->home == PRT_VARIABLE) return (void *)(executor->variable_origin + offset);
    if (tensor->home == PRT_PORT && executor->bound[slot]) return executor->bound[slot];
  }
  return prt_arena_address(executor, tensor->arena, offset);
}

void prt_describe(const packrt_executor *executor, const prt_plan_tensor *tensor,
                  packrt_tensor *description) {
  // Field by field, or a compiler calls memset, which a small C library does a byte at a time.
  description->data = prt_tensor_data(executor, tensor);
  description->device.type =
      (int32_t)prt_le32(prt_arena_at(executor->model, tensor->arena)->device);
  description->device.id = 0;
  description->rank = tensor->rank;
  description->dtype = prt_dtype_of(tensor);
  description->shape = executor->dims + prt_le32(tensor->first_dim);
  description->strides = NULL;
  description->byte_offset = 0;
}

packrt_value *prt_build_args(packrt_executor *executor, const prt_plan_node *node) {
  uint32_t first = prt_le32(node->first_arg);
  uint32_t frame = executor->options.cache_calls ? first : 0;
  for (uint32_t i = 0; i < prt_arg_count(node); i++) {
    packrt_tensor *tensor = &executor->tensors[frame + i];
    uint32_t index = prt_index_at(executor->model, PRT_ARGS, first + i);
    prt_describe(executor, prt_tensor_at(executor->model, index), tensor);
    packrt_value *value = &executor->values[frame + i];
    value->type = PACKRT_TYPE_TENSOR;
    value->zero = 0;
    value->as.integer = 0;
    value->as.tensor = tensor;
  }
  return executor->values + frame;
}

packrt_status prt_blame_node(const packrt_model *model, uint32_t node, packrt_status status,
                             packrt_error *error) {
  prt_complete_error(error, status);
  PRT_SET(error, node, (int32_t)node);
  if (PRT_MESSAGES) {
    const char *name = prt_string(model, prt_node_at(model, node)->name);
    const char *function = prt_node_function_name(model, prt_node_at(model, node));
    PACKRT_NOTE(error, " (at node %u", (unsigned)node);
    if (*name) PACKRT_NOTE(error, ", '%s'", name);
    if (!prt_same_text(name, function)) PACKRT_NOTE(error, ", which calls '%s'", function);
    PACKRT_NOTE(error, ")");
  }
  return status;
}

void prt_move_bytes(void *destination, const void *source, size_t size) {
  volatile uint8_t *to = destination;
  const uint8_t *from = source;
  if ((uintptr_t)destination - (uintptr_t)source < size) {
    while (destination != source && size--) to[size] = from[size];
  } else if ((uintptr_t)source - (uintptr_t)destination < size) {
    while (size--) *to++ = *from++;
  } else {
    memcpy(destination, source, size);
  }
}

static packrt_status copy_node(packrt_executor *executor, const prt_plan_node *node) {
  const packrt_value *args = prt_build_args(executor, node);
  prt_move_bytes(args[1].as.tensor->data, args[0].as.tensor->data,
                 packrt_tensor_bytes(args[0].as.tensor));
  return PACKRT_OK;
}

packrt_status prt_run_nodes(packrt_executor *executor, void *context, uint32_t first,
                            uint32_t end) {
  packrt_call *call = context;
  const packrt_model *model = executor->model;
  const prt_plan_node *node = prt_node_at(model, first);
  packrt_scratch *scratch = call->scratch;
  const bool built = executor->calls_built;
  for (uint32_t index = first; index < end; index++, node++) {
    packrt_status status = PACKRT_OK;
    bool same_region = index != first && node->scratch_bytes == node[-1].scratch_bytes &&
                       node->scratch_offset == node[-1].scratch_offset;
    if (!same_region || scratch->peak) prt_move_scratch(executor, node, scratch);
    uint32_t function = prt_le32(node->function);
    if (function < PRT_COPY) {
      call->function = executor->functions[function];
      if (executor->states) call->state = executor->states[index];
      call->count = (int32_t)prt_arg_count(node);
      call->output_count = prt_le16(node->output_count);
      if (built) {
        call->args = executor->values + prt_le32(node->first_arg);
      } else {
        packrt_value *args = prt_build_args(executor, node);
        prt_lower(call->function, args, call->count, call->type_codes);
        call->args = args;
      }
      status = prt_invoke(call);
    } else if (function == PRT_COPY) {
      status = copy_node(executor, node);
    }
    if (executor->hook && status == PACKRT_OK) {
      status = executor->hook(executor->hook_context, executor, index, scratch->peak);
    }
    if (status != PACKRT_OK) return prt_blame_node(model, index, status, call->error);
  }
  return PACKRT_OK;
}

static packrt_status run_on_cpu(packrt_executor *executor, packrt_call *call) {
  PACKRT_TRY(prt_run_plan(executor, prt_run_nodes, call));
  executor->calls_built = executor->options.cache_calls;
  prt_fill_bound_outputs(executor);
  return PACKRT_OK;
}

packrt_status prt_check_ready(const packrt_executor *executor, bool idle, packrt_error *error) {
  if (!executor || !executor->model) {
    return PACKRT_FAIL(error, PACKRT_NOT_READY, "the executor did not start");
  }
  if (idle && executor->running) {
    return PACKRT_FAIL(error, PACKRT_NOT_READY, "the executor is in the middle of a run");
  }
  return PACKRT_OK;
}

packrt_status packrt_run(packrt_executor *executor, packrt_error *error) {
  PACKRT_TRY(prt_check_ready(executor, true, error));
  PACKRT_TRY(prt_take_inputs(executor, error));
  packrt_scratch scratch;
  packrt_error no_detail = {0};
  packrt_call call = prt_call_for_run(executor, &scratch, error ? error : &no_detail);
  executor->running = true;
  const packrt_devices *devices = executor->options.devices;
  packrt_status status = devices ? devices->run(executor, &call) : run_on_cpu(executor, &call);
  executor->running = false;
  prt_scratch_reset(&scratch, NULL, 0);
  return status;
}
