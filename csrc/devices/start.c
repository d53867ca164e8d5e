// Starting an executor on devices: drivers, functions, memory and weights.
#include "devices.h"

_Static_assert(PACKRT_COUNT(((packrt_devices *)0)->held) == PRT_MAX_DEVICES, "one for each arena");

static bool copies_between_devices(const packrt_model *model) {
  for (uint32_t i = 0; i < model->counts[PACKRT_NODES]; i++) {
    const prt_plan_node *node = prt_node_at(model, i);
    if (prt_le32(node->function) == PRT_COPY && prt_node_arg(model, node, 0)->arena &&
        prt_node_arena(model, node))
      return true;
  }
  return false;
}

static size_t lay_out(packrt_devices *devices, const packrt_model *model, uint8_t *base) {
  prt_carver carver = {base, 0};
  uint32_t inputs = model->counts[PACKRT_INPUTS];
  uint32_t ports = inputs + model->counts[PACKRT_OUTPUTS];
  devices->port_copies = prt_carve(&carver, ports, sizeof(void *));
  devices->node_functions = prt_carve(&carver, model->counts[PACKRT_NODES], sizeof(void *));
  devices->bounce = prt_carve(&carver, copies_between_devices(model) ? PRT_BOUNCE_BYTES : 0, 1);
  for (uint32_t i = 0; i < ports; i++) {
    const prt_plan_tensor *port = i < inputs ? prt_listed(model, PACKRT_INPUTS, i)
                                             : prt_listed(model, PACKRT_OUTPUTS, i - inputs);
    if (!port->arena) continue;
    void *room = prt_carve(&carver, prt_add(prt_bytes_of(model, port), model->alignment), 1);
    if (base) devices->port_copies[i] = prt_align_pointer(room, model->alignment);
  }
  return carver.used;
}

size_t packrt_devices_bytes(const packrt_model *model) {
  if (!model || !model->plan) return SIZE_MAX;
  packrt_devices counted;
  return prt_add(prt_align(lay_out(&counted, model, NULL), model->alignment), model->alignment);
}

static packrt_status take_spare(packrt_executor *executor, packrt_error *error) {
  size_t need = packrt_devices_bytes(executor->model);
  if (need > executor->spare_bytes) {
    size_t own = packrt_executor_bytes(executor->model, &executor->options);
    return prt_check_memory(executor->spare, own + executor->spare_bytes, prt_add(own, need),
                            error);
  }
  lay_out(executor->options.devices, executor->model, prt_align_pointer(executor->spare, 8));
  executor->spare += need;
  executor->spare_bytes -= need;
  return PACKRT_OK;
}

static const packrt_driver *driver_of(const packrt_executor *executor, uint32_t arena) {
  const packrt_devices *devices = executor->options.devices;
  uint32_t type = prt_le32(prt_arena_at(executor->model, arena)->device);
  for (size_t i = 0; arena && i < devices->driver_count; i++) {
    if ((uint32_t)devices->drivers[i].device_type == type) return &devices->drivers[i];
  }
  return NULL;
}

static packrt_status check_drivers(const packrt_executor *executor, packrt_error *error) {
  packrt_devices *devices = executor->options.devices;
  for (size_t i = 0; i < devices->driver_count; i++) {
    const packrt_driver *driver = &devices->drivers[i];
    bool taken = driver->device_type <= PACKRT_DEVICE_CPU;
    for (size_t k = 0; k < i; k++) taken |= devices->drivers[k].device_type == driver->device_type;
    if (taken) {
      return PACKRT_FAIL(error, PACKRT_MISMATCH, "device type %d is the CPU's, or has two drivers",
                         (int)driver->device_type);
    }
    PACKRT_TRY(prt_check_complete(driver, error));
    if (driver->launch && driver->takes_unknown_functions) devices->catch_all = driver;
  }
  for (uint32_t arena = 1; arena < executor->model->counts[PACKRT_ARENAS]; arena++) {
    if (!driver_of(executor, arena)) return prt_missing_device(executor->model, arena, error);
  }
  return PACKRT_OK;
}

static packrt_status check_placement(const packrt_model *model, const prt_plan_node *node,
                                     packrt_error *error) {
  for (uint32_t i = 0; i < prt_arg_count(node); i++) {
    const prt_plan_tensor *tensor = prt_node_arg(model, node, i);
    if (tensor->arena == prt_node_arena(model, node) || tensor->home == PRT_WEIGHT) continue;
    return PACKRT_FAIL(error, PACKRT_MALFORMED,
                       "'%s' is on another device than the node: a '__copy' is missing",
                       prt_string(model, tensor->name));
  }
  return PACKRT_OK;
}

static packrt_status prepare_for_device(packrt_executor *executor, uint32_t index,
                                        const packrt_function *function, packrt_error *error) {
  if (!function->prepare) return PACKRT_OK;
  const prt_plan_node *node = prt_node_at(executor->model, index);
  packrt_heap *heap = executor->options.heap;
  packrt_call call = {.function = function,
                      .args = prt_build_args(executor, node),
                      .count = (int32_t)prt_arg_count(node),
                      .output_count = prt_le16(node->output_count),
                      .error = error,
                      .table = executor->options.functions,
                      .keeper = executor->states && heap && heap->keep ? heap : NULL};
  for (int32_t i = 0; i < call.count; i++) {
    const prt_plan_tensor *stored = prt_node_arg(executor->model, node, (uint32_t)i);
    packrt_tensor *tensor = call.args[i].as.tensor;
    tensor->device.type = PACKRT_DEVICE_CPU;
    tensor->data = prt_is_constant(stored)
                       ? (void *)prt_native_weight(executor, prt_le32(stored->slot))
                       : NULL;
  }
  packrt_needs needs = {0};
  PACKRT_TRY(function->prepare(&call, &needs));
  if (executor->states) executor->states[index] = needs.state;
  return PACKRT_OK;
}

static packrt_status start_node(packrt_executor *executor, uint32_t index, packrt_error *error) {
  const packrt_model *model = executor->model;
  packrt_devices *devices = executor->options.devices;
  const prt_plan_node *node = prt_node_at(model, index);
  uint32_t number = prt_le32(node->function);
  if (number >= PRT_COPY) return PACKRT_OK;
  PACKRT_TRY(check_placement(model, node, error));
  const char *name = prt_node_function_name(model, node);
  const packrt_driver *driver = driver_of(executor, prt_node_arena(model, node));
  const packrt_function *function = driver ? packrt_table_find(driver->functions, name) : NULL;
  if (!function && (!driver || driver->launch))
    function = prt_table_find_near(executor->options.functions, name, number);
  devices->node_functions[index] = function;
  if (function && driver) return prepare_for_device(executor, index, function, error);
  if (function) {
    executor->functions[number] = function;
    return prt_prepare_node(executor, node, error);
  }
  if (!driver) {
    if (devices->catch_all) return PACKRT_OK;
    PRT_REPORT_MISSING(executor->options.functions, error);
    PACKRT_NOTE(error, " '%s'", name);
    return PACKRT_NOT_FOUND;
  }
  if (driver->launch && driver->takes_unknown_functions) return PACKRT_OK;
  return PACKRT_FAIL(error, PACKRT_NOT_FOUND, "the driver of device type %d has no function '%s'",
                     (int)driver->device_type, name);
}

static packrt_status allocate(packrt_executor *executor, uint32_t arena, packrt_error *error) {
  packrt_devices *devices = executor->options.devices;
  const packrt_driver *driver = driver_of(executor, arena);
  size_t bytes = (size_t)prt_le64(prt_arena_at(executor->model, arena)->bytes);
  uint32_t alignment = executor->model->alignment;
  uintptr_t *address = &devices->addresses[arena];
  packrt_status status =
      driver->alloc(driver->context, bytes ? bytes : 1, alignment, address, error);
  if (status == PACKRT_OK) {
    devices->held[arena] = driver;
    executor->arenas[arena] = (uint8_t *)*address;
    if (*address % alignment == 0) return PACKRT_OK;
    status = PACKRT_FAIL(error, PACKRT_MISMATCH, "the driver's memory is not aligned to %u",
                         (unsigned)alignment);
  }
  prt_complete_error(error, status);
  PACKRT_NOTE(error, " (allocating %zu bytes on device type %d)", bytes, (int)driver->device_type);
  return status;
}

static packrt_status upload_weights(const packrt_executor *executor, packrt_error *error) {
  const packrt_model *model = executor->model;
  const packrt_devices *devices = executor->options.devices;
  for (uint32_t i = 0; i < model->counts[PACKRT_WEIGHTS]; i++) {
    const prt_plan_tensor *weight = prt_listed(model, PACKRT_WEIGHTS, i);
    if (!weight->arena) continue;
    packrt_status status =
        prt_upload(devices->held[weight->arena], prt_device_address(devices, weight),
                   prt_native_weight(executor, i), prt_bytes_of(model, weight), error);
    if (status != PACKRT_OK) return prt_blame_transfer(model, weight, status, error);
  }
  return PACKRT_OK;
}

static packrt_status acquire(packrt_executor *executor, packrt_error *error) {
  const packrt_model *model = executor->model;
  PACKRT_TRY(check_drivers(executor, error));
  PACKRT_TRY(take_spare(executor, error));
  for (uint32_t arena = 1; arena < model->counts[PACKRT_ARENAS]; arena++)
    PACKRT_TRY(allocate(executor, arena, error));
  for (uint32_t i = 0; i < model->counts[PACKRT_NODES]; i++) {
    packrt_status status = start_node(executor, i, error);
    if (status != PACKRT_OK) return prt_blame_node(model, i, status, error);
  }
  PACKRT_TRY(prt_start_state(executor, error));
  return upload_weights(executor, error);
}

static packrt_status start(packrt_executor *executor, packrt_error *error) {
  packrt_devices *devices = executor->options.devices;
  packrt_devices_release(devices);
  // What `prepare` keeps may hold addresses of this executor's device memory.
  executor->options.share_with = NULL;
  packrt_error no_detail = {0};
  packrt_status status = acquire(executor, error ? error : &no_detail);
  devices->started = status == PACKRT_OK;
  if (!devices->started) packrt_devices_release(devices);
  return status;
}

void packrt_devices_init(packrt_devices *devices, const packrt_driver *drivers, size_t count) {
  *devices = (packrt_devices){
      .start = start, .run = prt_devices_run, .drivers = drivers, .driver_count = count};
}

void packrt_devices_release(packrt_devices *devices) {
  if (!devices) return;
  devices->started = false;
  for (int arena = PRT_MAX_DEVICES - 1; arena > 0; arena--) {
    const packrt_driver *driver = devices->held[arena];
    if (driver) driver->release(driver->context, devices->addresses[arena]);
    devices->held[arena] = NULL;
  }
}
