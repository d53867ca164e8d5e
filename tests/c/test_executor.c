#include "fixture.h"

static _Alignas(64) int32_t buffers[3][16];
static packrt_function custom;
static const packrt_table custom_table = {&custom, 1, NULL};

static void field_memory_any_base_address(void) {
  json_set(sample);
  OK(load(&kernels));
  for (size_t i = 0; i < 128; i++) {
    size_t base = i / 2;
    packrt_executor_options options = {.functions = &kernels, .cache_calls = i & 1};
    size_t need = packrt_executor_bytes(&model, &options);
    memset(work, 0xAA, sizeof work);
    FAILS(packrt_executor_init(&executor, &model, &options, work + base, need - 1 - base, &error),
          PACKRT_NO_MEMORY, "needed");
    CHECK(error.expected == need);
    OK(packrt_executor_init(&executor, &model, &options, work + base, need, &error));
    OK(set_sample_inputs());
    OK(packrt_run(&executor, &error));
    OK(packrt_run(&executor, NULL));
    CHECK(output_is(0, 22, 26));
    for (size_t at = 0; at < need + 128; at++) CHECK(at - base < need || work[at] == 0xAA);
  }
}

static void field_memory_size_for_a_32_bit_target(void) {
  json_set(sample);
  OK(load(&kernels));
  bool big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
  CHECK(packrt_executor_bytes_for(&model, sizeof(void *), big_endian) ==
        packrt_executor_bytes(&model, NULL));
  CHECK(packrt_executor_bytes_for(&model, 4, false) < packrt_executor_bytes_for(&model, 8, false));
}

static void field_input_errors(void) {
  json_set(sample);
  OK(load(&kernels));
  FAILS(packrt_set_input_named(&executor, "y", buffers, 8, &error), PACKRT_NOT_FOUND, "'x', 'w'");
  FAILS(packrt_set_input(&executor, 2, buffers, 8, &error), PACKRT_NOT_FOUND, "has 2");
  FAILS(packrt_set_input(&executor, 0, buffers, 4, &error), PACKRT_MISMATCH, "8 bytes");
  FAILS(packrt_bind_input(&executor, 0, buffers[0] + 1, 8, &error), PACKRT_MISMATCH,
        "aligned to 64");
  int64_t shape = 2;
  packrt_tensor tensor = packrt_tensor_of(buffers, PACKRT_FLOAT, 32, 1, &shape);
  FAILS(packrt_set_input_tensor(&executor, 0, &tensor, &error), PACKRT_MISMATCH, "int32[2]");
  tensor.dtype.code = PACKRT_INT;
  tensor.strides = &shape;
  FAILS(packrt_set_input_tensor(&executor, 0, &tensor, &error), PACKRT_MISMATCH, "compact");
  FAILS(packrt_run(&executor, &error), PACKRT_NOT_READY, "'x'");
  tensor = packrt_tensor_of((int32_t[]){0, 5, 6}, PACKRT_INT, 32, 1, &shape);
  tensor.byte_offset = 4;
  OK(packrt_set_input_tensor(&executor, 0, &tensor, &error));
  OK(packrt_input_buffer(&executor, 1, &tensor, &error));
  memset(tensor.data, 0, 8);
  OK(packrt_run(&executor, &error));
  CHECK(output_is(0, 10, 12));
}

static void field_zero_copy_aliases_follow_bindings(void) {
  json_set(sample);
  OK(load(&kernels));
  for (int cache = 0; cache < 2; cache++) {
    packrt_executor_options options = {.functions = &kernels, .cache_calls = cache};
    OK(packrt_executor_init(&executor, &model, &options, work, sizeof work, &error));
    OK(set_sample_inputs());
    OK(packrt_run(&executor, &error));
    memset(buffers, 0, sizeof buffers);
    buffers[0][0] = 5;
    OK(packrt_bind_input(&executor, 0, buffers[0], 8, &error));
    FAILS(packrt_bind_output(&executor, 0, buffers[0], 8, &error), PACKRT_MISMATCH, "overlaps");
    OK(packrt_bind_output(&executor, 1, buffers[1], 8, &error));
    OK(packrt_bind_output(&executor, 3, buffers[2], 8, &error));
    OK(packrt_run(&executor, &error));
    CHECK(output_is(0, 30, 22) && output_is(1, 30, 22) && buffers[1][0] == 30 &&
          buffers[2][0] == 5);
    packrt_tensor view;
    OK(packrt_get_output(&executor, 2, &view, &error));
    CHECK(view.data == buffers[0] && view.rank == 2);
    OK(packrt_bind_output(&executor, 1, NULL, 0, &error));
    OK(set_sample_inputs());
    OK(packrt_run(&executor, &error));
    CHECK(output_is(1, 22, 26) && buffers[1][0] == 30 && buffers[0][0] == 5);
  }
}

static packrt_status add_vectors(packrt_call *call) {
  for (int32_t i = 0; i < call->count; i++) {
    if (call->args[i].as.tensor->rank != 1) return PACKRT_MISMATCH;
  }
  return add(call);
}

static void flatten_data_and_copy(void) {
  custom = (packrt_function)PACKRT_FUNCTION("add", add_vectors, NULL, NULL);
  json_set(sample);
  json_replace("[[2],", "[[1,2,1],");
  json_replace("__nop", "__copy");
  OK(load(&custom_table));
  OK(set_sample_inputs());
  FAILS(packrt_run(&executor, &error), PACKRT_MISMATCH, "'sum'");
  json_replace("'add'", "'add','flatten_data':'1'");
  OK(load(&custom_table));
  OK(set_sample_inputs());
  OK(packrt_run(&executor, &error));
  CHECK(output_is(1, 22, 26));
}

static packrt_status watch(void *seen, const packrt_executor *running, uint32_t node,
                           size_t bytes) {
  (void)bytes;
  packrt_tensor tensor;
  if (node == 2) return packrt_run(&executor, &error);
  uint32_t index = packrt_model_argument(packrt_executor_model(running), node, 2);
  PACKRT_TRY(packrt_get_tensor(running, index, &tensor, &error));
  ((int32_t *)seen)[node] = *(int32_t *)tensor.data;
  return PACKRT_OK;
}

static void field_debugging_hook_sees_intermediates(void) {
  int32_t seen[2] = {0};
  json_set(sample);
  OK(load(&kernels));
  OK(set_sample_inputs());
  packrt_set_hook(&executor, watch, seen);
  FAILS(packrt_run(&executor, &error), PACKRT_NOT_READY, "middle of a run");
  CHECK(error.node == 2 && seen[0] == 11 && seen[1] == 22);
  packrt_set_hook(&executor, NULL, NULL);
  OK(packrt_run(&executor, &error));
}

static void field_calls_missing_functions_and_failed_start_up(void) {
  json_set(sample);
  json_replace("'add'", "'fast','Compiler':'npu'");
  FAILS(load(NULL), PACKRT_NOT_FOUND, "'fast' (from the backend 'npu'), 'add'");
  packrt_tensor tensor = {0};
  const packrt_status answers[] = {
      packrt_run(&executor, NULL),
      packrt_run(NULL, NULL),
      packrt_set_input(&executor, 0, buffers, 8, NULL),
      packrt_set_input_named(&executor, "x", buffers, 8, NULL),
      packrt_set_input_tensor(&executor, 0, &tensor, NULL),
      packrt_input_buffer(&executor, 0, &tensor, NULL),
      packrt_bind_input(&executor, 0, buffers, 8, NULL),
      packrt_bind_output(&executor, 0, buffers, 8, NULL),
      packrt_get_output(&executor, 0, &tensor, NULL),
      packrt_get_tensor(&executor, 0, &tensor, NULL),
  };
  for (size_t i = 0; i < PACKRT_COUNT(answers); i++) CHECK(answers[i] == PACKRT_NOT_READY);
  CHECK(!packrt_executor_model(&executor));
}

static size_t request;

static packrt_status ask_100(const packrt_call *call, packrt_needs *needs) {
  needs->scratch_bytes = 100;
  return call->args[0].as.tensor->data ? PACKRT_MISMATCH : PACKRT_OK;
}

// Never frees, so that the executor must.
static packrt_status add_with_scratch(packrt_call *call) {
  void *block = packrt_scratch_alloc(call, request);
  if (!block) return PACKRT_NO_MEMORY;
  memset(block, 0xEE, request);
  return add(call);
}

static void field_memory_scratch_runs_out(void) {
  custom = (packrt_function)PACKRT_FUNCTION("add", add_with_scratch, ask_100, NULL);
  json_set(sample);
  OK(load(&custom_table));
  OK(set_sample_inputs());
  request = 101;
  FAILS(packrt_run(&executor, &error), PACKRT_NO_MEMORY, "'sum'");
  CHECK(error.node == 0 && error.expected == 101 && error.found == 100);
  request = 100;
  OK(packrt_run(&executor, &error));
  CHECK(output_is(0, 22, 26));
  OK(read_graph());
  FAILS(packrt_graph_set_scratch(&graph, "mul", 8, &error), PACKRT_NOT_FOUND, "'mul'");
  OK(packrt_graph_set_scratch(&graph, "add", 8, &error));
  OK(build_model(NULL));
  FAILS(start_executor(&custom_table), PACKRT_NO_MEMORY, "the plan has 8");
}

static packrt_status free_oldest_first(packrt_call *call) {
  void *blocks[12];
  for (size_t i = 0; i < PACKRT_COUNT(blocks); i++) {
    blocks[i] = packrt_scratch_alloc(call, i);
    if (!blocks[i] || (uintptr_t)blocks[i] % 64 || (i && blocks[i] == blocks[i - 1]))
      return PACKRT_MISMATCH;
  }
  for (size_t i = 0; i < PACKRT_COUNT(blocks); i++) packrt_scratch_free(call, blocks[i]);
  return packrt_scratch_alloc(call, 1) == blocks[0] ? add(call) : PACKRT_MISMATCH;
}

static void field_several_models_and_spare_arena_as_scratch(void) {
  custom = (packrt_function)PACKRT_FUNCTION("add", free_oldest_first, NULL, NULL);
  json_set(sample);
  OK(load(&custom_table));
  OK(set_sample_inputs());
  packrt_executor other;
  packrt_tensor output;
  OK(packrt_executor_init(&other, &model, &(packrt_executor_options){.functions = &kernels}, json,
                          sizeof json, &error));
  for (uint32_t i = 0; i < 2; i++) OK(packrt_set_input(&other, i, (int32_t[]){1, 1}, 8, &error));
  OK(packrt_run(&other, &error));
  OK(packrt_run(&executor, &error));
  OK(packrt_get_output(&other, 0, &output, &error));
  CHECK(output_is(0, 22, 26) && *(int32_t *)output.data == 4);
}

int main(void) {
  RUN(field_memory_any_base_address);
  RUN(field_memory_size_for_a_32_bit_target);
  RUN(field_input_errors);
  RUN(field_zero_copy_aliases_follow_bindings);
  RUN(flatten_data_and_copy);
  RUN(field_debugging_hook_sees_intermediates);
  RUN(field_calls_missing_functions_and_failed_start_up);
  RUN(field_memory_scratch_runs_out);
  RUN(field_several_models_and_spare_arena_as_scratch);
  return failures != 0;
}
