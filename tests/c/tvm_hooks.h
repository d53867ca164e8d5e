// The hooks as a kernel declares them, written apart from the library's own declarations.
#ifndef TVM_HOOKS_H
#define TVM_HOOKS_H

#include "packrt/function.h"

typedef struct task_group {
  void *sync;
  int32_t count;
} task_group;

void *TVMBackendAllocWorkspace(int type, int id, uint64_t bytes, int code, int bits);
int TVMBackendFreeWorkspace(int type, int id, void *block);
int TVMBackendParallelLaunch(int (*task)(int, task_group *, void *), void *closure, int count);
int TVMBackendParallelBarrier(int index, task_group *group);
int TVMBackendGetFuncFromEnv(void *module, const char *name, void **handle);
int TVMBackendRegisterSystemLibSymbol(const char *name, void *address);
void TVMAPISetLastError(const char *text);
int TVMFuncCall(void *handle, packrt_payload *values, int32_t *codes, int count,
                packrt_payload *result, int32_t *code);
int TVMFFIEnvModRegisterSystemLibSymbol(const char *name, void *address);
int TVMFFIEnvModLookupFromImports(void *module, const char *name, void **handle);
int TVMFFIHandleInitOnce(void **handle, int (*init)(void **));
int TVMFFIFunctionCall(void *handle, packrt_value *args, int32_t count, packrt_value *result);
void TVMFFIErrorSetRaisedFromCStr(const char *kind, const char *text);

#endif
