// Running a plan on the CPU and devices. The host waits only when it needs bytes, or at the end.
#include "devices.h"

typedef struct device_run {
  packrt_executor *executor;
  packrt_call *call;
  // What a kernel can call back, __tvm_set_device included: its driver's functions, then the
  // host's.
  packrt_table tables[PRT_MAX_DEVICES];
} device_run;

static packrt_status copy_between_devices(const packrt_devices *devices, const prt_plan_tensor *to,
                                          const prt_plan_tensor *from, size_t bytes,
                                          packrt_error *error) {
  for (size_t done = 0; done < bytes; done += PRT_BOUNCE_BYTES) {
    size_t piece = bytes - done < PRT_BOUNCE_BYTES ? bytes - done : PRT_BOUNCE_BYTES;
    PACKRT_TRY(prt_download(devices->held[from->arena], devices->bounce,
                            prt_device_address(devices, from) + done, piece, error));
    PACKRT_TRY(prt_upload(devices->held[to->arena], prt_device_address(devices, to) + done,
                          devices->bounce, piece, error));
  }
  return PACKRT_OK;
}

static packrt_status copy_node(const packrt_executor *executor, const prt_plan_node *node,
                               packrt_error *error) {
  const packrt_devices *devices = executor->options.devices;
  const prt_plan_tensor *from = prt_node_arg(executor->model, node, 0);
  const prt_plan_tensor *to = prt_node_arg(executor->model, node, 1);
  size_t bytes = prt_bytes_of(executor->model, from);
  if (from->arena && to->arena) return copy_between_devices(devices, to, from, bytes, error);
  if (to->arena) {
    return prt_upload(devices->held[to->arena], prt_device_address(devices, to),
                      prt_tensor_data(executor, from), bytes, error);
  }
  if (from->arena) {
    return prt_download(devices->held[from->arena], prt_tensor_data(executor, to),
                        prt_device_address(devices, from), bytes, error);
  }
  memmove(prt_tensor_data(executor, to), prt_tensor_data(executor, from), bytes);
  return PACKRT_OK;
}

static packrt_status call_node(const device_run *run, uint32_t index) {
  packrt_executor *executor = run->executor;
  const packrt_model *model = executor->model;
  const packrt_devices *devices = executor->options.devices;
  const prt_plan_node *node = prt_node_at(model, index);
  uint8_t arena = prt_node_arena(model, node);
  const packrt_driver *driver = devices->held[arena];
  packrt_value *args = prt_build_args(executor, node);
  packrt_call call = *run->call;
  call.function = devices->node_functions[index];
  call.args = args;
  call.count = (int32_t)prt_arg_count(node);
  call.output_count = prt_le16(node->output_count);
  call.state = executor->states ? executor->states[index] : NULL;
  call.table = &run->tables[arena];
  for (int32_t i = 0; i < call.count; i++) {
    // Binding a device's port changes only where the host keeps it.
    const prt_plan_tensor *tensor = prt_node_arg(model, node, (uint32_t)i);
    if (tensor->arena) args[i].as.tensor->data = (void *)prt_device_address(devices, tensor);
  }
  const packrt_function unknown = {.name = prt_node_function_name(model, node)};
  if (!call.function) {
    call.function = &unknown;
    if (!driver) driver = devices->catch_all;
    return driver->launch(driver->context, &call);
  }
  if (driver && driver->launch) return driver->launch(driver->context, &call);
  prt_lower(call.function, args, call.count, call.type_codes);
  return prt_invoke(&call);
}

static packrt_status sync_all(const packrt_devices *devices, packrt_status status,
                              packrt_error *error) {
  for (int arena = 1; arena < PRT_MAX_DEVICES; arena++) {
    const packrt_driver *driver = devices->held[arena];
    if (!driver) continue;
    packrt_error ignored = {0};
    packrt_status waited = driver->sync(driver->context, status == PACKRT_OK ? error : &ignored);
    if (status == PACKRT_OK) status = waited;
  }
  return status;
}

// A queued call fails later than its node, and its driver may then say which node that was.
static packrt_status blame_wait(const packrt_model *model, uint32_t waiting, packrt_status status,
                                packrt_error *error) {
  if (status == PACKRT_OK) return status;
  // In a loop, it may be a later node of the step before.
  uint32_t limit = model->flags & PRT_PLAN_HAS_STATE ? model->counts[PACKRT_NODES] : waiting;
  uint32_t node = (uint32_t)error->node < limit ? (uint32_t)error->node : waiting;
  return prt_blame_node(model, node, status, error);
}

static packrt_status run_node(const device_run *run, uint32_t index) {
  packrt_executor *executor = run->executor;
  const packrt_model *model = executor->model;
  const prt_plan_node *node = prt_node_at(model, index);
  packrt_error *error = run->call->error;
  prt_move_scratch(executor, node, run->call->scratch);
  error->node = (int32_t)index;
  packrt_status status = PACKRT_OK;
  if (prt_le32(node->function) == PRT_COPY) {
    PACKRT_TRY(blame_wait(model, index, copy_node(executor, node, error), error));
  } else if (prt_le32(node->function) != PRT_NOP) {
    status = call_node(run, index);
  }
  if (executor->hook && status == PACKRT_OK) {
    const packrt_devices *devices = executor->options.devices;
    if (!devices->hook_reads_nothing)
      PACKRT_TRY(blame_wait(model, index, sync_all(devices, status, error), error));
    status = executor->hook(executor->hook_context, executor, index, run->call->scratch->peak);
  }
  return status == PACKRT_OK ? status : prt_blame_node(model, index, status, error);
}

static packrt_status run_nodes(packrt_executor *executor, void *run, uint32_t first, uint32_t end) {
  (void)executor;
  for (uint32_t index = first; index < end; index++) PACKRT_TRY(run_node(run, index));
  return PACKRT_OK;
}

static void *host_side(const packrt_executor *executor, uint32_t port) {
  void *bound = executor->bound[port];
  return bound ? bound : executor->options.devices->port_copies[port];
}

static packrt_status send_inputs(const packrt_executor *executor, packrt_error *error) {
  const packrt_model *model = executor->model;
  const packrt_devices *devices = executor->options.devices;
  for (uint32_t i = 0; i < model->counts[PACKRT_INPUTS]; i++) {
    const prt_plan_tensor *input = prt_listed(model, PACKRT_INPUTS, i);
    if (!input->arena) continue;
    packrt_status status =
        prt_upload(devices->held[input->arena], prt_device_address(devices, input),
                   host_side(executor, i), prt_bytes_of(model, input), error);
    if (status != PACKRT_OK) return prt_blame_transfer(model, input, status, error);
  }
  return PACKRT_OK;
}

static packrt_status fetch_outputs(const packrt_executor *executor, packrt_error *error) {
  const packrt_model *model = executor->model;
  for (uint32_t i = 0; i < model->counts[PACKRT_OUTPUTS]; i++) {
    uint32_t port = model->counts[PACKRT_INPUTS] + i;
    const prt_plan_tensor *output = prt_listed(model, PACKRT_OUTPUTS, i);
    if (!output->arena && !executor->bound[port]) continue;
    PACKRT_TRY(packrt_read_tensor(executor, prt_index_at(model, PACKRT_OUTPUTS, i),
                                  host_side(executor, port), prt_bytes_of(model, output), error));
  }
  return PACKRT_OK;
}

packrt_status prt_devices_run(packrt_executor *executor, packrt_call *call) {
  const packrt_devices *devices = executor->options.devices;
  packrt_error *error = call->error;
  if (!devices->started) return PACKRT_FAIL(error, PACKRT_NOT_READY, "the devices were released");
  device_run run = {.executor = executor, .call = call};
  for (int arena = 0; arena < PRT_MAX_DEVICES; arena++) {
    const packrt_driver *driver = devices->held[arena];
    if (driver && driver->functions) run.tables[arena] = *driver->functions;
    run.tables[arena].next = call->table;
  }
  PACKRT_TRY(send_inputs(executor, error));
  uint32_t count = executor->model->counts[PACKRT_NODES];
  packrt_status status = prt_run_plan(executor, run_nodes, &run);
  // Nothing stays queued, so the next run starts clean.
  if (status != PACKRT_OK) return sync_all(devices, status, error);
  if (count)
    PACKRT_TRY(blame_wait(executor->model, count - 1, sync_all(devices, PACKRT_OK, error), error));
  return fetch_outputs(executor, error);
}
