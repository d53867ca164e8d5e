#include "fixture.h"
#include "packrt/host.h"

static packrt_stack stack;
static packrt_value result;

static packrt_status invoke(const char *name) {
  return packrt_stack_call(&stack, name, PACKRT_TYPE_ANY, &result, &error);
}

static packrt_status create(const char *text) {
  json_set(text);
  packrt_push_string(&stack, json);
  packrt_push_string(&stack, "");
  packrt_push_int(&stack, 1);
  return invoke("packrt.create");
}

static packrt_status on(void *handle, const char *name) {
  packrt_push_handle(&stack, handle);
  return invoke(name);
}

static packrt_status on_first(void *handle, const char *name) {
  packrt_push_handle(&stack, handle);
  packrt_push_int(&stack, 0);
  return invoke(name);
}

static packrt_status load_params(void *handle, uint32_t length) {
  make_params(length);
  packrt_push_handle(&stack, handle);
  packrt_push_bytes(&stack, blob, blob_size);
  return invoke("packrt.load_params");
}

static void a_model_runs_through_the_stack(void) {
  FAILS(create("{"), PACKRT_TRUNCATED, "graph JSON");
  OK(create(sample));
  void *handle = result.as.handle;
  OK(load_params(handle, 2));
  FAILS(load_params(handle, 3), PACKRT_MISMATCH, "'w'");
  CHECK(!on(handle, "packrt.input_count") && result.as.integer == 1);
  CHECK(!on(handle, "packrt.output_count") && result.as.integer == 4);
  CHECK(!on_first(handle, "packrt.input_name") && !strcmp(result.as.string, "x"));
  packrt_push_handle(&stack, handle);
  packrt_push_string(&stack, "x");
  packrt_push_bytes(&stack, (int32_t[]){1, 2}, 8);
  OK(invoke("packrt.set_input"));
  OK(on(handle, "packrt.run"));
  OK(on_first(handle, "packrt.get_output"));
  CHECK(!memcmp(result.as.tensor->data, (int32_t[]){22, 26}, 8));
}

static void field_calls_stale_handles(void) {
  OK(create(sample));
  void *handle = result.as.handle;
  OK(on(handle, "packrt.destroy"));
  OK(create(sample));
  FAILS(on(handle, "packrt.run"), PACKRT_NOT_FOUND, "destroyed");
  FAILS(on(handle, "packrt.destroy"), PACKRT_NOT_FOUND, "destroyed");
  FAILS(on(NULL, "packrt.run"), PACKRT_NOT_FOUND, "not a model");
}

static void profile_fills_in_every_node(void) {
  packrt_node_cost costs[4];
  for (size_t i = 0; i < 4; i++) costs[i] = (packrt_node_cost){-1, 9};
  json_set(sample);
  OK(load(&kernels));
  FAILS(packrt_profile(&executor, 2, costs, &error), PACKRT_NOT_READY, "not set");
  OK(set_sample_inputs());
  OK(packrt_profile(&executor, 2, costs, &error));
  for (size_t i = 0; i < 4; i++) CHECK(costs[i].seconds >= 0 && costs[i].scratch_bytes == 0);
}

int main(void) {
  packrt_value slots[8];
  packrt_runtime *runtime = packrt_runtime_new(&kernels);
  packrt_stack_init(&stack, slots, PACKRT_COUNT(slots), packrt_runtime_table(runtime));
  RUN(a_model_runs_through_the_stack);
  RUN(field_calls_stale_handles);
  RUN(profile_fills_in_every_node);
  packrt_runtime_free(runtime);
  return failures != 0;
}
