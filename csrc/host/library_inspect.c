// What a library holds, read as data: nothing here loads or runs it.
#include "library_inspect.h"

#include "../abi/hook_list.h"
#include "../core/error.h"

static int ignore_registration(const char *name, void *address) {
  (void)name, (void)address;
  return 0;
}

uintptr_t prt_hook_address(const char *name) {
  if (strncmp(name, "TVM", 3) != 0) return 0;
#define MATCH_HOOK(tvm_name, ours, ...) \
  if (strcmp(name, #tvm_name) == 0) return (uintptr_t)(ours);
  PRT_TVM_HOOKS(MATCH_HOOK)
  return strstr(name, "RegisterSystemLibSymbol") ? (uintptr_t)ignore_registration : 0;
}

packrt_status prt_inspect_library(const prt_elf *elf, packrt_library_info *info,
                                  packrt_error *error) {
  *info = (packrt_library_info){.cpu = prt_elf_cpu(elf), .shared = elf->shared};
  info->native = strcmp(info->cpu, prt_native_cpu()) == 0;
  bool is_runtime = false;
  for (size_t i = 0; i < elf->symbol_count; i++) {
    prt_elf_symbol symbol = prt_elf_symbol_at(elf, i);
    const char *name = symbol.name;
    // libdlr.so and libtvm_runtime.so define the hooks; kernels only use them.
    if (symbol.section && prt_hook_address(name)) is_runtime = true;
    if (prt_starts_with(name, "__tvm_") || prt_starts_with(name, "__TVM") ||
        prt_starts_with(name, "tvmgen_") || prt_starts_with(name, "fuse") ||
        prt_hook_address(name)) {
      info->has_kernels = true;
    }
    if (!symbol.section) continue;
    if (strcmp(name, "__tvm_ffi__library_bin") == 0) {
      return PACKRT_FAIL(error, PACKRT_UNSUPPORTED,
                         "the library holds a Relax VM executable or device code; build the module "
                         "with pyloader.from_relax");
    }
    if (strcmp(name, "__tvm_dev_mblob") == 0 && !prt_elf_symbol_bytes(elf, &symbol, &info->blob)) {
      return PACKRT_FAIL(error, PACKRT_MALFORMED,
                         "the library's embedded model lies outside the file");
    }
  }
  if (is_runtime) info->has_kernels = false;
  return PACKRT_OK;
}

packrt_status packrt_library_inspect(const void *data, size_t size, packrt_library_info *info,
                                     packrt_error *error) {
  prt_elf elf;
  PACKRT_TRY(prt_elf_open(&elf, data, size, error));
  return prt_inspect_library(&elf, info, error);
}
