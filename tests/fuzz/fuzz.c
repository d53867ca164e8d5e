#include "fuzz.h"

void fuzz_inspect(const packrt_model *model) {
  packrt_tensor_info tensor;
  for (int list = PACKRT_TENSORS; list <= PACKRT_WEIGHTS; list++) {
    for (uint32_t i = 0; packrt_model_tensor(model, (packrt_list)list, i, &tensor); i++) {
      fuzz_touch(tensor.name, strlen(tensor.name));
      fuzz_touch(tensor.weight, tensor.weight ? tensor.bytes : 0);
      for (int32_t axis = 0; axis < tensor.rank; axis++)
        fuzz_require(packrt_tensor_dim(&tensor, axis) >= 0);
    }
  }
  for (uint32_t i = 0; i < 4 && packrt_model_variable(model, i, &tensor); i++)
    fuzz_touch(tensor.name, strlen(tensor.name));
  packrt_node_info node;
  for (uint32_t i = 0; packrt_model_node(model, i, &node); i++) {
    fuzz_touch(node.function, strlen(node.function));
    for (uint32_t j = 0; j < node.input_count + node.output_count; j++) {
      fuzz_require(packrt_model_argument(model, i, j) < packrt_model_count(model, PACKRT_TENSORS));
    }
  }
}

static packrt_status use_arguments(packrt_call *call) {
  for (int32_t i = 0; i < call->count; i++) {
    const packrt_tensor *tensor = call->args[i].as.tensor;
    fuzz_touch(tensor->data, packrt_tensor_bytes(tensor));
    if (i >= call->count - call->output_count) memset(tensor->data, 1, packrt_tensor_bytes(tensor));
  }
  void *scratch = packrt_scratch_alloc(call, 24);
  if (scratch) memset(scratch, 2, 24);
  return PACKRT_OK;
}

// A valid loop may take a million steps, which would look like a hang.
static packrt_status limit_calls(void *calls, const packrt_executor *executor, uint32_t node,
                                 size_t scratch_bytes) {
  (void)executor, (void)node, (void)scratch_bytes;
  return ++*(uint32_t *)calls < 2000 ? PACKRT_OK : PACKRT_CALL_FAILED;
}

static void run_twice(packrt_executor *executor, packrt_error *error) {
  packrt_tensor tensor;
  uint32_t calls = 0;
  packrt_set_hook(executor, limit_calls, &calls);
  for (int round = 0; round < 2; round++) {
    for (uint32_t i = 0; packrt_input_buffer(executor, i, &tensor, NULL) == PACKRT_OK; i++) {
      for (size_t at = 0; at < packrt_tensor_bytes(&tensor); at++)
        ((uint8_t *)tensor.data)[at] = (uint8_t)(at * 37 * (size_t)round);
    }
    fuzz_ok(packrt_run(executor, error), error);
  }
  for (uint32_t i = 0; packrt_get_output(executor, i, &tensor, NULL) == PACKRT_OK; i++)
    fuzz_touch(tensor.data, packrt_tensor_bytes(&tensor));
  packrt_set_hook(executor, NULL, NULL);
  fuzz_require(packrt_reset(executor, error) == PACKRT_OK);
}

void fuzz_run(const packrt_model *model, bool as_on_a_host) {
  packrt_function others[64];
  packrt_table rest = {others, 0, NULL};
  packrt_function_info info;
  for (; rest.count < PACKRT_COUNT(others) &&
         packrt_model_function(model, (uint32_t)rest.count, &info);
       rest.count++) {
    others[rest.count] = (packrt_function)PACKRT_FUNCTION(info.name, use_arguments, NULL, NULL);
  }
  if (packrt_executor_bytes(model, NULL) > FUZZ_MOST_ARENA) return;
  packrt_table table = fuzz_isolated_ops(&rest);
  packrt_executor_options options = {.functions = &table,
                                     .heap = as_on_a_host ? packrt_heap_new() : NULL,
                                     .cache_calls = as_on_a_host};
  size_t bytes = packrt_executor_bytes(model, &options);
  void *arena = calloc(1, bytes);
  char text[256];
  packrt_error error = packrt_error_init(text, sizeof text);
  packrt_executor executor;
  if (fuzz_ok(packrt_executor_init(&executor, model, &options, arena, bytes, &error), &error))
    run_twice(&executor, &error);
  free(arena);
  packrt_heap_free(options.heap);
}

static void build(packrt_graph *graph, size_t choices, packrt_error *error) {
  packrt_table table = packrt_ops_table(NULL);
  packrt_build_options options = {.alignment = 8, .reuse_inputs = choices & 1, .functions = &table};
  size_t bytes = packrt_model_bytes(graph, &options);
  if (bytes > FUZZ_MOST_MEMORY) return;
  void *memory = malloc(bytes);
  packrt_model model;
  if (fuzz_ok(packrt_model_build(&model, graph, &options, memory, bytes, error), error)) {
    fuzz_inspect(&model);
    fuzz_run(&model, choices & 2);
  }
  free(memory);
}

void fuzz_load(const uint8_t *json, size_t json_bytes, const packrt_params *params) {
  char text[256];
  packrt_error error = packrt_error_init(text, sizeof text);
  packrt_graph graph;
  if (!fuzz_ok(packrt_graph_open(&graph, json, json_bytes, &error), &error)) return;
  // The need may not run away from the size of the file.
  size_t bytes = packrt_graph_bytes(&graph);
  fuzz_require(bytes < 4096 + 200 * json_bytes);
  void *memory = malloc(bytes);
  if (fuzz_ok(packrt_graph_read(&graph, memory, bytes, &error), &error) &&
      fuzz_ok(packrt_graph_bind_state(&graph, &error), &error) &&
      (!params || fuzz_ok(packrt_graph_bind_params(&graph, params, &error), &error))) {
    build(&graph, json_bytes, &error);
  }
  free(memory);
}
