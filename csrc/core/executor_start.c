// Sizing and starting an executor.
#include "call.h"
#include "error.h"
#include "executor.h"

// Returns where a big-endian machine keeps a bundle's weight, or NULL if it needs no swapping.
static void *carve_swapped(prt_carver *carver, const packrt_model *model, uint32_t weight) {
  const prt_plan_tensor *tensor = prt_tensor_at(model, prt_index_at(model, PACKRT_WEIGHTS, weight));
  if (tensor->dtype.bits <= 8) return NULL;
  void *room = prt_carve(carver, prt_add(prt_bytes_of(model, tensor), model->alignment - 8), 1);
  return room ? prt_align_pointer(room, model->alignment) : NULL;
}

static void swap_plan_and_weights(packrt_executor *executor, const packrt_model *model,
                                  size_t pointer_bytes, prt_carver *carver) {
  size_t dim_bytes = model->counts[PRT_DIMS] * sizeof(int64_t);
  void *dims = prt_carve(carver, dim_bytes, 1);
  if (dims) prt_swap_bytes(memcpy(dims, model->sections[PRT_DIMS], dim_bytes), dim_bytes, 8);
  executor->dims = dims;
  if (!model->bundle) return;
  executor->swapped_weights = prt_carve(carver, model->counts[PACKRT_WEIGHTS], pointer_bytes);
  for (uint32_t i = 0; i < model->counts[PACKRT_WEIGHTS]; i++) {
    void *copy = carve_swapped(carver, model, i);
    if (executor->swapped_weights)
      executor->swapped_weights[i] = copy ? copy : prt_weight(model, i);
    if (!copy) continue;
    const prt_plan_tensor *tensor = prt_tensor_at(model, prt_index_at(model, PACKRT_WEIGHTS, i));
    size_t bytes = prt_bytes_of(model, tensor);
    prt_swap_bytes(memcpy(copy, prt_weight(model, i), bytes), bytes, tensor->dtype.bits / 8U);
  }
}

// The arena holds this bookkeeping, then the CPU's tensors, then whatever is spare.
static void lay_out(packrt_executor *executor, const packrt_model *model, size_t pointer_bytes,
                    prt_carver *carver) {
  const uint32_t *counts = model->counts;
  size_t args = executor->options.cache_calls ? counts[PRT_ARGS] : model->widest_call;
  size_t tensor_bytes = pointer_bytes == 4 ? 40 : 48;
  _Static_assert(sizeof(packrt_tensor) <= (sizeof(void *) == 4 ? 40 : 48), "unexpected padding");
  executor->values = prt_carve(carver, args, sizeof(packrt_value));
  executor->tensors = prt_carve(carver, args, tensor_bytes);
  executor->type_codes = prt_carve(carver, model->widest_call, sizeof(int32_t));
  executor->functions = prt_carve(carver, counts[PACKRT_FUNCTIONS], pointer_bytes);
  executor->bound =
      prt_carve(carver, prt_add(counts[PACKRT_INPUTS], counts[PACKRT_OUTPUTS]), pointer_bytes);
  executor->arenas = prt_carve(carver, counts[PACKRT_ARENAS], pointer_bytes);
  executor->states =
      executor->options.cache_calls ? prt_carve(carver, counts[PACKRT_NODES], pointer_bytes) : NULL;
  executor->input_set = prt_carve(carver, counts[PACKRT_INPUTS], sizeof(bool));
  executor->dims = model->sections[PRT_DIMS];
}

static size_t lay_out_here(packrt_executor *executor, const packrt_model *model, uint8_t *base) {
  prt_carver carver = {base, 0};
  lay_out(executor, model, sizeof(void *), &carver);
  if (base) memset(base, 0, carver.used);
  if (PRT_BIG_ENDIAN) swap_plan_and_weights(executor, model, sizeof(void *), &carver);
  return carver.used;
}

// One copy of it is less code.
__attribute__((noinline)) static size_t tensor_bytes(const packrt_model *model,
                                                     const packrt_executor_options *options) {
  size_t bytes = prt_size(prt_le64(prt_arena_at(model, 0)->bytes));
  return options && options->variables ? bytes - model->variable_bytes : bytes;
}

// Bookkeeping is a multiple of 8 long, so aligning it and then the tensors skips under one
// alignment.
static size_t arena_need(const packrt_model *model, size_t bookkeeping, size_t tensors) {
  return prt_add(prt_add(bookkeeping, model->alignment - 1), tensors);
}

size_t packrt_executor_bytes(const packrt_model *model, const packrt_executor_options *options) {
  if (!model || !model->plan) return SIZE_MAX;
  packrt_executor executor;
  executor.options.cache_calls = options && options->cache_calls;
  return arena_need(model, lay_out_here(&executor, model, NULL), tensor_bytes(model, options));
}

size_t packrt_executor_bytes_for(const packrt_model *model, size_t pointer_bytes, bool big_endian) {
  if (!model || !model->plan) return SIZE_MAX;
  packrt_executor executor = {0};
  prt_carver carver = {0};
  lay_out(&executor, model, pointer_bytes, &carver);
  if (big_endian) swap_plan_and_weights(&executor, model, pointer_bytes, &carver);
  return arena_need(model, carver.used, tensor_bytes(model, NULL));
}

static packrt_status resolve_functions(packrt_executor *executor, packrt_error *error) {
  const packrt_model *model = executor->model;
  uint32_t missing = 0;
  for (uint32_t i = 0; i < model->counts[PACKRT_FUNCTIONS]; i++) {
    const prt_plan_function *record = prt_function_at(model, i);
    const char *name = prt_string(model, record->name);
    executor->functions[i] = prt_table_find_near(executor->options.functions, name, i);
    if (executor->functions[i]) continue;
    if (!missing) PRT_REPORT_MISSING(executor->options.functions, error);
    PACKRT_NOTE(error, "%s '%s'", missing ? "," : "", name);
    const char *compiler = prt_string(model, record->compiler);
    if (*compiler) PACKRT_NOTE(error, " (from the backend '%s')", compiler);
    missing++;
  }
  if (!missing) return PACKRT_OK;
  uint32_t total = model->counts[PACKRT_FUNCTIONS];
  return prt_with_sizes(error, PACKRT_NOT_FOUND, total, total - missing);
}

packrt_status prt_prepare_node(packrt_executor *executor, const prt_plan_node *node,
                               packrt_error *error) {
  const packrt_model *model = executor->model;
  uint32_t index = prt_le32(node->function);
  if (index >= PRT_COPY || !executor->functions[index]->prepare) return PACKRT_OK;
  packrt_call call = {.function = executor->functions[index],
                      .args = prt_build_args(executor, node),
                      .count = (int32_t)prt_arg_count(node),
                      .output_count = prt_le16(node->output_count),
                      .error = error,
                      .table = executor->options.functions};
  for (int32_t i = 0; i < call.count; i++) {
    if (!prt_is_constant(prt_node_arg(model, node, (uint32_t)i)))
      call.args[i].as.tensor->data = NULL;
  }
  const packrt_executor *elder = executor->options.share_with;
  bool shares = elder && elder->model == model && elder->states && !elder->options.devices &&
                elder->functions[index]->prepare == call.function->prepare;
  packrt_heap *heap = executor->options.heap;
  if (executor->states && !shares && heap && heap->keep) call.keeper = heap;
  packrt_needs needs = {0};
  PACKRT_TRY(call.function->prepare(&call, &needs));
  if (needs.has_state || !executor->start_state) executor->start_state = needs.start_state;
  ptrdiff_t position = node - prt_node_at(model, 0);
  if (executor->states) executor->states[position] = shares ? elder->states[position] : needs.state;
  size_t planned = (size_t)prt_le64(node->scratch_bytes);
  if (planned == SIZE_MAX) planned = executor->spare_bytes;
  if (needs.scratch_bytes <= planned || executor->options.heap) return PACKRT_OK;
  return PRT_FAIL_SIZES(error, PACKRT_NO_MEMORY, needs.scratch_bytes, planned,
                        "%zu bytes of scratch are needed, but the plan has %zu",
                        needs.scratch_bytes, planned);
}

static packrt_status start(packrt_executor *executor, uint8_t *arena, size_t arena_bytes,
                           packrt_error *error) {
  const packrt_model *model = executor->model;
  if (!model || !model->plan)
    return PACKRT_FAIL(error, PACKRT_NOT_READY, "the model is not loaded");
  const packrt_devices *devices = executor->options.devices;
  if (model->counts[PACKRT_ARENAS] > 1 && !devices) return prt_missing_device(model, 1, error);
  size_t need = packrt_executor_bytes(model, &executor->options);
  PACKRT_TRY(prt_check_memory(arena, arena_bytes, need, error));

  uint8_t *base = prt_align_pointer(arena, 8);
  size_t bookkeeping = lay_out_here(executor, model, base);
  executor->arenas[0] = prt_align_pointer(base + bookkeeping, model->alignment);
  executor->spare = executor->arenas[0] + tensor_bytes(model, &executor->options);
  executor->spare_bytes = arena_bytes - need;

  packrt_heap *heap = executor->options.heap;
  if (heap && heap->keep) heap->keep(heap, 0);
  if (devices) return devices->start(executor, error);
  PACKRT_TRY(resolve_functions(executor, error));
  for (uint32_t i = 0; i < model->counts[PACKRT_NODES]; i++) {
    packrt_status status = prt_prepare_node(executor, prt_node_at(model, i), error);
    if (status != PACKRT_OK) return prt_blame_node(model, i, status, error);
  }
  return prt_start_state(executor, error);
}

packrt_status packrt_executor_init(packrt_executor *executor, const packrt_model *model,
                                   const packrt_executor_options *options, void *arena,
                                   size_t arena_bytes, packrt_error *error) {
  memset(executor, 0, sizeof *executor);
  executor->model = model;
  if (options) executor->options = *options;
  PRT_SET(error, status, PACKRT_OK);
  packrt_status status = start(executor, arena, arena_bytes, error);
  if (status != PACKRT_OK) executor->model = NULL;
  return status;
}

const packrt_model *packrt_executor_model(const packrt_executor *executor) {
  return executor ? executor->model : NULL;
}

void packrt_set_hook(packrt_executor *executor, packrt_node_hook hook, void *context) {
  if (!executor) return;
  executor->hook = hook;
  executor->hook_context = context;
}
