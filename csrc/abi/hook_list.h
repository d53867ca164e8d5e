// Every hook: X(TVM's name, ours, `return` unless it is void, result, parameters, arguments).
// The types are those in include/, since an export in two files has both in one translation unit.
#ifndef PRT_HOOK_LIST_H
#define PRT_HOOK_LIST_H

#include "hooks.h"

// clang-format off
#define PRT_TVM_HOOKS(X) \
  X(TVMBackendAllocWorkspace, prt_tvm_alloc, return, void *, \
    (int type, int id, uint64_t bytes, int code, int bits), (type, id, bytes, code, bits)) \
  X(TVMBackendFreeWorkspace, prt_tvm_free, return, int, \
    (int type, int id, void *block), (type, id, block)) \
  X(TVMBackendParallelLaunch, prt_tvm_parallel_launch, return, int, \
    (prt_tvm_task task, void *closure, int count), (task, closure, count)) \
  X(TVMBackendParallelBarrier, prt_tvm_parallel_barrier, return, int, \
    (int index, prt_task_group *group), (index, group)) \
  X(TVMBackendGetFuncFromEnv, prt_tvm_find_function, return, int, \
    (void *module, const char *name, void **handle), (module, name, handle)) \
  X(TVMAPISetLastError, prt_tvm_set_error, , void, (const char *text), (text)) \
  X(TVMFuncCall, prt_tvm_call, return, int, \
    (void *handle, void *values, void *codes, int count, void *result, void *code), \
    (handle, values, codes, count, result, code)) \
  X(TVMFFIEnvModLookupFromImports, prt_tvm_find_function, return, int, \
    (void *module, const char *name, void **handle), (module, name, handle)) \
  X(TVMFFIErrorSetRaisedFromCStr, prt_tvm_ffi_set_error, , void, \
    (const char *kind, const char *text), (kind, text)) \
  X(TVMFFIErrorSetRaisedFromCStrParts, prt_tvm_ffi_set_error_parts, , void, \
    (const char *kind, const char **parts, int32_t count), (kind, parts, count)) \
  X(TVMFFIFunctionCall, prt_tvm_ffi_call, return, int, \
    (void *handle, void *args, int32_t count, void *result), \
    (handle, args, count, result)) \
  X(TVMFFIHandleInitOnce, prt_tvm_ffi_init_once, return, int, \
    (void **handle, int (*init)(void **)), (handle, init))
// clang-format on

#endif
