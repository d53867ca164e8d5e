// Kernels that system-lib objects register from their constructors, before main.
#include <stdlib.h>
#include <string.h>

#include "packrt/host.h"
#include "packrt/tvm.h"

static packrt_function *registered;
static size_t registered_count;

static int add(const char *name, void *address, const packrt_convention *convention) {
  // The module's context and its blob are registered too, and are not functions.
  if (strstr(name, "__tvm_") == name || strstr(name, "_library_ctx") ||
      strstr(name, "_library_bin"))
    return 0;
  packrt_function *more = realloc(registered, (registered_count + 1) * sizeof *more);
  if (!more) return -1;
  registered = more;
  packrt_function *function = &registered[registered_count++];
  *function = (packrt_function){.name = name, .convention = convention};
  memcpy((void *)&function->address, (const void *)&address, sizeof address);
  return 0;
}

PACKRT_BEGIN

int TVMBackendRegisterSystemLibSymbol(const char *name, void *address) {
  return add(name, address, &packrt_tvm_convention);
}

int TVMFFIEnvModRegisterSystemLibSymbol(const char *name, void *address) {
  static const char prefix[] = "__tvm_ffi_";
  if (strncmp(name, prefix, sizeof prefix - 1) == 0) name += sizeof prefix - 1;
  return add(name, address, &packrt_tvm_ffi_convention);
}

PACKRT_END

packrt_table packrt_system_lib_table(const packrt_table *next) {
  return (packrt_table){registered, registered_count, next};
}
