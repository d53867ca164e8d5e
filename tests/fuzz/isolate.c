// ASan cannot see a kernel stray from one tensor into the next, since they share an arena. So each
// call is first made with every tensor and scratch block in an allocation of its own.
#include "../../csrc/core/call.h"
#include "fuzz.h"

static void *copy_of(const void *data, size_t bytes) {
  void *copy;
  fuzz_require(posix_memalign(&copy, 8, bytes) == 0);
  return bytes ? memcpy(copy, data, bytes) : copy;
}

static void run_on_copies(const packrt_function *kernel, packrt_call call) {
  packrt_value *args = copy_of(call.args, (size_t)call.count * sizeof *args);
  for (int32_t i = 0; i < call.count; i++) {
    packrt_tensor *tensor = args[i].as.tensor = copy_of(args[i].as.tensor, sizeof *tensor);
    tensor->data = copy_of(tensor->data, packrt_tensor_bytes(tensor));
  }
  packrt_scratch scratch;
  prt_scratch_init(&scratch, packrt_heap_new(), 8);
  call.args = args;
  call.scratch = &scratch;
  call.error = NULL;
  (void)kernel->run(&call);
  packrt_heap_free(scratch.heap);
  for (int32_t i = 0; i < call.count; i++) {
    free(args[i].as.tensor->data);
    free(args[i].as.tensor);
  }
  free(args);
}

static packrt_status run_isolated(packrt_call *call) {
  const packrt_function *kernel = call->function->context;
  run_on_copies(kernel, *call);
  // In a damaged plan the tensors may overlap, which the copies hide.
  return kernel->run(call);
}

packrt_table fuzz_isolated_ops(const packrt_table *next) {
  static packrt_function wrappers[256];
  packrt_table ops = packrt_ops_table(NULL);
  fuzz_require(ops.count <= PACKRT_COUNT(wrappers));
  for (size_t i = 0; i < ops.count; i++) {
    const packrt_function *kernel = &ops.functions[i];
    wrappers[i] = (packrt_function)PACKRT_FUNCTION(kernel->name, run_isolated, kernel->prepare,
                                                   (void *)kernel);
  }
  return (packrt_table){wrappers, ops.count, next};
}
