#ifndef PRT_LIBRARY_INSPECT_H
#define PRT_LIBRARY_INSPECT_H

#include <string.h>

#include "elf_file.h"
#include "packrt/host.h"

static inline bool prt_starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

// Our function for one of TVM's hooks, or 0 if there is no such hook.
uintptr_t prt_hook_address(const char *name);

packrt_status prt_inspect_library(const prt_elf *elf, packrt_library_info *info,
                                  packrt_error *error);

#endif
