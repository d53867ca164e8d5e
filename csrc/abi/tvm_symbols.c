// The hooks under TVM's names, for kernels that are linked into the program. Nothing else refers to
// this file, so a program that also links TVM itself does not get it from the static library.
#include "hook_list.h"

PACKRT_BEGIN

#define DEFINE_HOOK(name, ours, keyword, result, parameters, arguments) \
  result name parameters { keyword ours arguments; }
PRT_TVM_HOOKS(DEFINE_HOOK)

#ifndef PACKRT_HOSTED
// Firmware lists its kernels in a table, so a system-lib object's constructor has nothing to add.
int TVMBackendRegisterSystemLibSymbol(const char *name, void *address) {
  (void)name, (void)address;
  return 0;
}

int TVMFFIEnvModRegisterSystemLibSymbol(const char *name, void *address) {
  return TVMBackendRegisterSystemLibSymbol(name, address);
}
#endif

PACKRT_END
