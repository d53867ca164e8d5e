// Imitations of the kernels that TVM writes, in both of its conventions.
#include "fixture.h"
#include "tvm_hooks.h"

static enum { PLAIN, COMPLAIN, SILENT, GREEDY, BARRIER, NO_CALLBACK } mode;

static int add_element(int index, task_group *group, void *closure) {
  int32_t **data = closure;
  if (mode == BARRIER && TVMBackendParallelBarrier(index, group) != 0) return -1;
  int32_t *sum = TVMBackendAllocWorkspace(1, 0, mode == GREEDY ? UINT64_MAX : 4, 0, 32);
  if (!sum) return -1;
  *sum = data[0][index] + data[1][index];
  data[2][index] = *sum;
  return TVMBackendFreeWorkspace(1, 0, sum);
}

static int32_t old_add(void *args, int32_t *codes, int32_t count, void *out, int32_t *out_code,
                       void *context) {
  (void)out, (void)out_code, (void)context;
  if (mode == COMPLAIN) TVMAPISetLastError("bad shape");
  if (mode == COMPLAIN || mode == SILENT || count != 3) return 7;
  int32_t *data[3];
  for (int i = 0; i < 3; i++) {
    if (codes[i] != 7) return -1;
    data[i] = ((packrt_payload *)args)[i].tensor->data;
  }
  void *handle;
  packrt_payload tasks = {.integer = 1};
  int32_t code = 0;
  TVMBackendGetFuncFromEnv(NULL, mode == NO_CALLBACK ? "absent" : "next", &handle);
  if (TVMFuncCall(handle, &tasks, &code, 1, &tasks, &code) != 0 || code != 0) return -1;
  return TVMBackendParallelLaunch(add_element, (void *)data, (int)tasks.integer);
}

static int find_next(void **handle) {
  return TVMFFIEnvModLookupFromImports(NULL, mode == NO_CALLBACK ? "absent" : "next", handle);
}

static int32_t new_add(void *context, const packrt_value *args, int32_t count, void *out) {
  (void)context, (void)out;
  if (mode == COMPLAIN) TVMFFIErrorSetRaisedFromCStr("ValueError", "bad shape");
  if (mode == COMPLAIN || mode == SILENT || count != 3) return 7;
  int32_t *data[3];
  for (int i = 0; i < 3; i++) {
    if (args[i].type != 7) return -1;
    data[i] = args[i].as.tensor->data;
  }
  void *handle = NULL;
  packrt_value one = {.type = 1, .as.integer = 1};
  packrt_value tasks;
  if (TVMFFIHandleInitOnce(&handle, find_next) || TVMFFIFunctionCall(handle, &one, 1, &tasks))
    return -1;
  return TVMBackendParallelLaunch(add_element, (void *)data, (int)tasks.as.integer);
}

static packrt_status next(packrt_call *call) {
  PACKRT_TRY(packrt_check_args(call, "i"));
  call->result = call->args[0];
  call->result.as.integer++;
  return PACKRT_OK;
}

static packrt_status run_in(int new_mode) {
  mode = new_mode;
  return packrt_run(&executor, &error);
}

static void check_kernel(const packrt_convention *convention, void (*address)(void)) {
  const packrt_function functions[] = {
      {.name = "add", .convention = convention, .address = address},
      PACKRT_FUNCTION("next", next, NULL, NULL)};
  packrt_table table = PACKRT_TABLE(functions, NULL);
  json_set(sample);
  OK(load(&table));
  OK(set_sample_inputs());
  FAILS(run_in(COMPLAIN), PACKRT_CALL_FAILED, "bad shape (at node 0");
  FAILS(run_in(SILENT), PACKRT_CALL_FAILED, "returned 7");
  FAILS(run_in(GREEDY), PACKRT_NO_MEMORY, "scratch");
  FAILS(run_in(BARRIER), PACKRT_UNSUPPORTED, "barrier");
  FAILS(run_in(NO_CALLBACK), PACKRT_NOT_FOUND, "'absent'");
  OK(run_in(PLAIN));
  CHECK(output_is(0, 22, 26) && !TVMBackendAllocWorkspace(1, 0, 4, 0, 32));
}

static void six_parameters(void) { check_kernel(&packrt_tvm_convention, (void (*)(void))old_add); }
static void four_parameters(void) {
  check_kernel(&packrt_tvm_ffi_convention, (void (*)(void))new_add);
}

static void hooks_fail_outside_a_call(void) {
  CHECK(!TVMBackendAllocWorkspace(1, 0, 4, 0, 32));
  CHECK(TVMBackendParallelLaunch(add_element, NULL, 1) != 0);
  CHECK(TVMFFIFunctionCall("next", NULL, 0, NULL) != 0);
}

int main(void) {
  RUN(six_parameters);
  RUN(four_parameters);
  RUN(hooks_fail_outside_a_call);
  return failures != 0;
}
