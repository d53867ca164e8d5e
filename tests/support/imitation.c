// Behaves as a library from TVM's LLVM target does: it reaches the host through slots that the
// loader fills. Tensors are float32 vectors.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "packrt_tvm_types.h"

#ifndef FACTOR
#define FACTOR 2
#endif

enum { CODE_INT = 0, CODE_POINTER = 3, CODE_NULL = 4, SCRATCH_BYTES = 4096 };

typedef struct {
  void *barrier;
  int32_t count;
} task_group;
typedef int (*task)(int, task_group *, void *);

void *__tvm_module_ctx;
void (*__TVMAPISetLastError)(const char *);
void *(*__TVMBackendAllocWorkspace)(int, int, uint64_t, int, int);
int (*__TVMBackendFreeWorkspace)(int, int, void *);
int (*__TVMBackendParallelLaunch)(task, void *, int);
int (*__TVMBackendGetFuncFromEnv)(void *, const char *, void **);
int (*__TVMFuncCall)(void *, TVMValue *, int *, int, TVMValue *, int *);

#define OPTIONAL __attribute__((unused))
#define KERNEL(name)                                                         \
  int name(OPTIONAL TVMValue *args, OPTIONAL int *codes, OPTIONAL int count, \
           OPTIONAL TVMValue *result, OPTIONAL int *result_code, OPTIONAL void *context)

static float *data(TVMValue *args, int index) { return ((DLTensor *)args[index].v_handle)->data; }
static int64_t length(TVMValue *args) { return ((DLTensor *)args[0].v_handle)->shape[0]; }

static int fail(const char *text) {
  __TVMAPISetLastError(text);
  return -1;
}

__attribute__((constructor)) static void leave_a_trace(void) {
  const char *path = getenv("IMITATION_TRACE");
  FILE *file = path ? fopen(path, "w") : NULL;
  if (file) fclose(file);
}

static int scale_share(int index, task_group *group, void *args) {
  for (int64_t i = index; i < length(args); i += group->count) {
    data(args, 1)[i] = FACTOR * data(args, 0)[i];
  }
  return 0;
}

KERNEL(scale) { return __TVMBackendParallelLaunch(scale_share, args, 0); }

static int note_count(int index, task_group *group, void *args) {
  data(args, 1)[index] = (float)group->count;
  return 0;
}

// Each task writes the number of tasks at its own index.
KERNEL(count_tasks) {
  for (int64_t i = 0; i < length(args); i++) data(args, 1)[i] = 0;
  return __TVMBackendParallelLaunch(note_count, args, 0);
}

KERNEL(add) {
  for (int i = 0; i < count; i++) {
    if ((uintptr_t)data(args, i) % 64) return fail("a tensor is misaligned");
  }
  for (int64_t i = 0; i < length(args); i++) data(args, 2)[i] = data(args, 0)[i] + data(args, 1)[i];
  return 0;
}

// A negative first element asks for more scratch than any machine has.
KERNEL(reverse) {
  uint64_t bytes = data(args, 0)[0] < 0 ? UINT64_C(1) << 60 : SCRATCH_BYTES;
  float *scratch = __TVMBackendAllocWorkspace(1, 0, bytes, 2, 32);
  if (!scratch) return -1;
  int64_t n = length(args);
  for (int64_t i = 0; i < n; i++) scratch[n - 1 - i] = data(args, 0)[i];
  for (int64_t i = 0; i < n; i++) data(args, 1)[i] = scratch[i];
  return __TVMBackendFreeWorkspace(1, 0, scratch);
}

KERNEL(refuse) { return fail("the kernel's own words"); }

// Passes its arguments to the function "callback", and returns the result.
KERNEL(call_back) {
  static void *handle;
  if (!handle && __TVMBackendGetFuncFromEnv(__tvm_module_ctx, "callback", &handle)) return -1;
  return __TVMFuncCall(handle, args, codes, count, result, result_code);
}

static int call_back_share(int index, OPTIONAL task_group *group, OPTIONAL void *closure) {
  void *handle;
  TVMValue argument = {.v_int64 = index}, result;
  int code = CODE_INT, result_code;
  if (__TVMBackendGetFuncFromEnv(__tvm_module_ctx, "callback", &handle)) return -1;
  return __TVMFuncCall(handle, &argument, &code, 1, &result, &result_code);
}

KERNEL(call_back_in_tasks) { return __TVMBackendParallelLaunch(call_back_share, NULL, 0); }

KERNEL(new_counter) {
  static int64_t counter;
  result->v_handle = &counter;
  *result_code = CODE_POINTER;
  return 0;
}

KERNEL(increment) {
  result->v_int64 = ++*(int64_t *)args[0].v_handle;
  *result_code = CODE_INT;
  return 0;
}

// Ctrl-C, while a kernel runs.
KERNEL(interrupt) {
  for (int64_t i = 0; i < length(args); i++) data(args, 1)[i] = data(args, 0)[i];
  return raise(SIGINT);
}

static int64_t dawdles;

// Adds one, in two milliseconds.
KERNEL(dawdle) {
  for (int64_t i = 0; i < length(args); i++) data(args, 1)[i] = data(args, 0)[i] + 1;
  dawdles++;
  usleep(2000);
  return 0;
}

KERNEL(dawdled) {
  result->v_int64 = dawdles;
  *result_code = CODE_INT;
  return 0;
}

#ifdef LINKED_STORAGE_ID
KERNEL(_lookup_linked_param) {
  static _Alignas(128) const float weight[] = {10, 20, 30, 40};
  int found = args[0].v_int64 == LINKED_STORAGE_ID;
  result->v_handle = found ? (void *)weight : NULL;
  *result_code = found ? CODE_POINTER : CODE_NULL;
  return 0;
}
#endif

#ifdef BLOB
const unsigned char __tvm_dev_mblob[] = {BLOB};
#endif
