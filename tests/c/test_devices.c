// Devices with no heap and no operating system.
#include "fixture.h"

// A device whose addresses are offsets, and whose "add" is the fixture's.
static int32_t device_memory[160];
static int blocks;

static uint8_t *at(uintptr_t address) { return (uint8_t *)device_memory + address; }

static packrt_status take(void *context, size_t bytes, size_t alignment, uintptr_t *address,
                          packrt_error *failure) {
  (void)context, (void)alignment;
  if (blocks || bytes > sizeof device_memory) return packrt_error_set(failure, PACKRT_NO_MEMORY);
  blocks++;
  *address = 0;
  return PACKRT_OK;
}

static void give_back(void *context, uintptr_t address) {
  (void)context, (void)address;
  blocks--;
}

static packrt_status copy_in(void *context, uintptr_t to, const void *from, size_t bytes,
                             packrt_error *failure) {
  (void)context, (void)failure;
  memcpy(at(to), from, bytes);
  return PACKRT_OK;
}

static packrt_status copy_out(void *context, void *to, uintptr_t from, size_t bytes,
                              packrt_error *failure) {
  (void)context, (void)failure;
  memcpy(to, at(from), bytes);
  return PACKRT_OK;
}

static packrt_status finish(void *context, packrt_error *failure) {
  (void)context, (void)failure;
  return PACKRT_OK;
}

static packrt_status launch(void *context, packrt_call *call) {
  (void)context;
  for (int32_t i = 0; i < call->count; i++)
    call->args[i].as.tensor->data = at((uintptr_t)call->args[i].as.tensor->data);
  return call->function->run(call);
}

static const packrt_driver offsets = {
    PACKRT_DEVICE_EXTERNAL, NULL, take, give_back, copy_in, copy_out, finish, NULL, launch, false};
static packrt_devices devices;

// y = x + x, all on the device. The outputs are y and x.
static packrt_status start_on(const packrt_driver *driver, size_t bytes_short) {
  json_set(
      "{'nodes':[{'op':'null','name':'x','inputs':[]},{'op':'tvm_op','name':'y','attrs':{"
      "'func_name':'add','num_inputs':'2','num_outputs':'1','flatten_data':'0'},"
      "'inputs':[[0,0,0],[0,0,0]]}],'arg_nodes':[0],'heads':[[1,0,0],[0,0,0]],'attrs':{"
      "'dltype':['list_str',['int32','int32']],'shape':['list_shape',[[2],[2]]],"
      "'device_index':['list_int',[12,12]]}}");
  PACKRT_TRY(read_graph());
  PACKRT_TRY(build_model(&(packrt_build_options){.alignment = 8}));
  packrt_devices_init(&devices, driver, 1);
  packrt_executor_options options = {.functions = &kernels, .devices = driver ? &devices : NULL};
  size_t bytes = packrt_executor_bytes(&model, &options) + packrt_devices_bytes(&model);
  return packrt_executor_init(&executor, &model, &options, work, bytes - bytes_short, &error);
}

static void ports_are_copied_or_bound(void) {
  OK(start_on(&offsets, 0));
  OK(packrt_set_input(&executor, 0, (int32_t[]){1, 2}, 8, &error));
  OK(packrt_run(&executor, &error));
  CHECK(output_is(0, 2, 4) && output_is(1, 1, 2));
  _Alignas(8) static int32_t bound[3][2] = {{5, 6}};
  OK(packrt_bind_input(&executor, 0, bound[0], 8, &error));
  OK(packrt_bind_output(&executor, 0, bound[1], 8, &error));
  OK(packrt_bind_output(&executor, 1, bound[2], 8, &error));
  OK(packrt_run(&executor, NULL));
  CHECK(bound[1][1] == 12 && bound[2][1] == 6 && output_is(0, 10, 12));
  int32_t read[2];
  OK(packrt_read_tensor(&executor, 1, read, sizeof read, &error));
  CHECK(read[0] == 10);
  FAILS(packrt_read_tensor(&executor, 1, read, 4, &error), PACKRT_MISMATCH, "has 8 bytes");
  packrt_devices_release(&devices);
  CHECK(blocks == 0);
  FAILS(packrt_run(&executor, &error), PACKRT_NOT_READY, "released");
}

static void what_cannot_run_is_refused(void) {
  packrt_driver driver = packrt_stub_driver(PACKRT_DEVICE_EXTERNAL);
  FAILS(packrt_check_driver(&driver, &error), PACKRT_UNSUPPORTED, "alloc is unsupported");
  FAILS(start_on(&driver, 0), PACKRT_UNSUPPORTED, "alloc is unsupported");
  FAILS(start_on(NULL, 0), PACKRT_UNSUPPORTED, "device type 12");
  FAILS(start_on(&offsets, 1), PACKRT_NO_MEMORY, "are needed");
  driver = offsets;
  driver.launch = NULL;
  FAILS(start_on(&driver, 0), PACKRT_NOT_FOUND, "no function 'add'");
  driver.sync = NULL;
  FAILS(packrt_check_driver(&driver, &error), PACKRT_MISMATCH, "lacks");
  CHECK(blocks == 0);
}

int main(void) {
  RUN(ports_are_copied_or_bound);
  RUN(what_cannot_run_is_refused);
  return failures != 0;
}
