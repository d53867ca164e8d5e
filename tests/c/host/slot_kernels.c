// Imitates a library from TVM's LLVM target, which reaches a hook through a pointer variable.
#include "packrt_tvm_types.h"

TVM_DLL void (*__TVMAPISetLastError)(const char *);

// Succeeds once in each instance of the library.
TVM_DLL int32_t once(void *args, void *codes, int32_t count, void *out, void *code, void *context) {
  static int calls;
  (void)args, (void)codes, (void)count, (void)out, (void)code, (void)context;
  if (calls++ == 0) return 0;
  __TVMAPISetLastError("called before");
  return -1;
}
