// Inputs and outputs: copying, binding and describing them.
#include "error.h"
#include "executor.h"
#include "tensor.h"

static packrt_status find(const packrt_executor *executor, packrt_list list, uint32_t index,
                          const prt_plan_tensor **tensor, packrt_error *error) {
  PACKRT_TRY(prt_check_ready(executor, false, error));
  const packrt_model *model = executor->model;
  uint32_t count = model->counts[list];
  if (index >= count) {
    return PRT_FAIL_SIZES(error, PACKRT_NOT_FOUND, count, index,
                          "there is no %s %u; the model has %u",
                          list == PACKRT_INPUTS    ? "input"
                          : list == PACKRT_OUTPUTS ? "output"
                                                   : "tensor",
                          (unsigned)index, (unsigned)count);
  }
  if (list != PACKRT_TENSORS) index = prt_index_at(model, (int)list, index);
  *tensor = prt_tensor_at(model, index);
  return PACKRT_OK;
}

static packrt_status check_size(const packrt_model *model, const prt_plan_tensor *tensor,
                                const void *data, size_t size, packrt_error *error) {
  size_t bytes = prt_bytes_of(model, tensor);
  if (!data) size = 0;
  if (size == bytes) return PACKRT_OK;
  return PRT_FAIL_SIZES(error, PACKRT_MISMATCH, bytes, size,
                        "'%s' has %zu bytes, but %zu were given", prt_string(model, tensor->name),
                        bytes, size);
}

static void rebind(packrt_executor *executor, uint32_t slot, void *data) {
  if (executor->bound[slot] != data) executor->calls_built = false;
  executor->bound[slot] = data;
}

// The caller sees the host's copy of a port that is on a device.
static void describe_port(const packrt_executor *executor, uint32_t slot,
                          const prt_plan_tensor *port, packrt_tensor *tensor) {
  prt_describe(executor, port, tensor);
  if (port->arena) tensor->data = executor->options.devices->port_copies[slot];
  if (executor->bound[slot]) tensor->data = executor->bound[slot];
  tensor->device.type = PACKRT_DEVICE_CPU;
}

packrt_status packrt_input_buffer(packrt_executor *executor, uint32_t index, packrt_tensor *tensor,
                                  packrt_error *error) {
  const prt_plan_tensor *input;
  PACKRT_TRY(prt_check_ready(executor, true, error));
  PACKRT_TRY(find(executor, PACKRT_INPUTS, index, &input, error));
  rebind(executor, index, NULL);
  executor->input_set[index] = true;
  describe_port(executor, index, input, tensor);
  return PACKRT_OK;
}

packrt_status packrt_set_input(packrt_executor *executor, uint32_t index, const void *data,
                               size_t size, packrt_error *error) {
  const prt_plan_tensor *input;
  packrt_tensor place;
  PACKRT_TRY(find(executor, PACKRT_INPUTS, index, &input, error));
  PACKRT_TRY(check_size(executor->model, input, data, size, error));
  PACKRT_TRY(packrt_input_buffer(executor, index, &place, error));
  // The source may be an output of the last run, in this same arena.
  if (data) memmove(place.data, data, prt_bytes_of(executor->model, input));
  return PACKRT_OK;
}

packrt_status packrt_set_input_named(packrt_executor *executor, const char *name, const void *data,
                                     size_t size, packrt_error *error) {
  uint32_t index;
  PACKRT_TRY(prt_check_ready(executor, true, error));
  PACKRT_TRY(packrt_model_find_input(executor->model, name, &index, error));
  return packrt_set_input(executor, index, data, size, error);
}

packrt_status packrt_set_input_tensor(packrt_executor *executor, uint32_t index,
                                      const packrt_tensor *tensor, packrt_error *error) {
  const prt_plan_tensor *input;
  packrt_tensor wanted;
  PACKRT_TRY(find(executor, PACKRT_INPUTS, index, &input, error));
  prt_describe(executor, input, &wanted);
  PACKRT_TRY(prt_check_same(&wanted, tensor, prt_string(executor->model, input->name), error));
  const uint8_t *data = tensor->data ? (uint8_t *)tensor->data + (size_t)tensor->byte_offset : NULL;
  return packrt_set_input(executor, index, data, packrt_tensor_bytes(tensor), error);
}

static packrt_status bind(packrt_executor *executor, packrt_list list, uint32_t index, void *data,
                          size_t size, packrt_error *error) {
  const prt_plan_tensor *tensor;
  PACKRT_TRY(prt_check_ready(executor, true, error));
  PACKRT_TRY(find(executor, list, index, &tensor, error));
  const packrt_model *model = executor->model;
  if (data) PACKRT_TRY(check_size(model, tensor, data, size, error));
  size_t excess = (uintptr_t)data & (model->alignment - 1);
  if (excess) {
    return PRT_FAIL_SIZES(error, PACKRT_MISMATCH, model->alignment, excess,
                          "the buffer for '%s' must be aligned to %u bytes, but is %zu past that",
                          prt_string(model, tensor->name), (unsigned)model->alignment, excess);
  }
  uint32_t inputs = model->counts[PACKRT_INPUTS];
  uint32_t slot = list == PACKRT_INPUTS ? index : inputs + index;
  for (uint32_t other = slot < inputs ? inputs : 0;
       data && other < inputs + model->counts[PACKRT_OUTPUTS]; other++) {
    uintptr_t start = (uintptr_t)executor->bound[other];
    if (!start || other == slot) continue;
    const prt_plan_tensor *rival =
        prt_tensor_at(model, other < inputs ? prt_index_at(model, PACKRT_INPUTS, other)
                                            : prt_index_at(model, PACKRT_OUTPUTS, other - inputs));
    bool alias =
        start == (uintptr_t)data && rival->home == tensor->home && rival->slot == tensor->slot;
    if (!alias && start < (uintptr_t)data + size &&
        (uintptr_t)data < start + prt_bytes_of(model, rival)) {
      return PACKRT_FAIL(error, PACKRT_MISMATCH,
                         "the buffer for '%s' overlaps the one bound to '%s'",
                         prt_string(model, tensor->name), prt_string(model, rival->name));
    }
  }
  rebind(executor, slot, data);
  if (list == PACKRT_INPUTS) executor->input_set[index] = false;
  return PACKRT_OK;
}

packrt_status packrt_bind_input(packrt_executor *executor, uint32_t index, const void *data,
                                size_t size, packrt_error *error) {
  return bind(executor, PACKRT_INPUTS, index, (void *)data, size, error);
}

packrt_status packrt_bind_output(packrt_executor *executor, uint32_t index, void *data, size_t size,
                                 packrt_error *error) {
  return bind(executor, PACKRT_OUTPUTS, index, data, size, error);
}

packrt_status packrt_get_output(const packrt_executor *executor, uint32_t index,
                                packrt_tensor *tensor, packrt_error *error) {
  const prt_plan_tensor *output;
  PACKRT_TRY(find(executor, PACKRT_OUTPUTS, index, &output, error));
  describe_port(executor, executor->model->counts[PACKRT_INPUTS] + index, output, tensor);
  return PACKRT_OK;
}

packrt_status packrt_get_tensor(const packrt_executor *executor, uint32_t index,
                                packrt_tensor *tensor, packrt_error *error) {
  const prt_plan_tensor *found;
  PACKRT_TRY(find(executor, PACKRT_TENSORS, index, &found, error));
  prt_describe(executor, found, tensor);
  return PACKRT_OK;
}
