// What TVM's kernels call. tvm_symbols.c exports these under TVM's names for static linking, and
// the host's loader connects them to a shared library directly.
#ifndef PRT_HOOKS_H
#define PRT_HOOKS_H

#include "../core/call.h"
#include "packrt/tvm.h"

// Arguments of a call that a kernel makes back into the runtime.
enum { PRT_CALLBACK_ARGS = 16 };

typedef struct prt_task_group {
  void *pool;
  int32_t count;
} prt_task_group;

typedef int (*prt_tvm_task)(int index, prt_task_group *group, void *closure);

// Both conventions.
void *prt_tvm_alloc(int device_type, int device_id, uint64_t bytes, int code, int bits);
int prt_tvm_free(int device_type, int device_id, void *block);
int prt_tvm_parallel_launch(prt_tvm_task task, void *closure, int count);
int prt_tvm_parallel_barrier(int index, prt_task_group *group);
int prt_tvm_find_function(void *module, const char *name, void **handle);

// TVM up to 0.20.
void prt_tvm_set_error(const char *text);
int prt_tvm_call(void *handle, packrt_payload *values, int32_t *codes, int count,
                 packrt_payload *result, int32_t *result_code);

// tvm-ffi.
void prt_tvm_ffi_set_error(const char *kind, const char *text);
void prt_tvm_ffi_set_error_parts(const char *kind, const char **parts, int32_t count);
int prt_tvm_ffi_call(void *handle, packrt_value *args, int32_t count, packrt_value *result);
int prt_tvm_ffi_init_once(void **handle, int (*init)(void **result));

static inline packrt_call **prt_tvm_running(void) {
#ifdef PACKRT_HOSTED
  extern _Thread_local packrt_call *prt_running_call;
  return &prt_running_call;
#else
  return packrt_tvm_running_call();
#endif
}

// Makes `call` the running one, and returns the one to put back.
static inline packrt_call *prt_tvm_enter(packrt_call **running, packrt_call *call) {
  packrt_call *outer = *running;
  *running = call;
  call->reported = false;
  return outer;
}

// The status of a kernel that returned `code`, which is not 0.
packrt_status prt_tvm_failure(packrt_call *call, int code);

// Calls a function back with arguments that are already in our form. Returns 0 or -1.
int prt_tvm_call_back(void *handle, const packrt_value *args, int32_t count, packrt_value *result);

#endif
