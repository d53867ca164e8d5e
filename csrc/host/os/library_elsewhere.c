// A kernel library is an ELF file, which only Linux can load.
#include "../library.h"

#ifndef __linux__

#include "../../core/error.h"

packrt_status prt_library_open(packrt_library **library, const void *data, size_t size,
                               const char *path, packrt_error *error) {
  (void)path;
  *library = NULL;
  packrt_library_info info;
  PACKRT_TRY(packrt_library_inspect(data, size, &info, error));
  return PACKRT_FAIL(error, PACKRT_UNSUPPORTED,
                     "a kernel library loads only on Linux: compile the kernels into the program");
}

bool packrt_library_find(const packrt_library *library, const char *name,
                         packrt_function *function) {
  (void)library, (void)name, (void)function;
  return false;
}

void packrt_library_close(packrt_library *library) { (void)library; }

#endif
