// Loading kernel libraries and connecting TVM's hooks.
//
// A library reaches a hook through a slot, a pointer variable that is filled after loading, or
// through an import. Exporting TVM's names for the imports would capture those of a real TVM in the
// same process. So the library is loaded from a copy in memory in which each import is an absolute
// symbol. A library that is already loaded is copied too, so that no two users share its slots and
// statics.
#include "../library.h"

#ifdef __linux__

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../core/error.h"
#include "../elf_file.h"
#include "../file.h"
#include "../library_inspect.h"
#include "packrt/params.h"
#include "packrt/tvm.h"

struct packrt_library {
  void *handle;
  int descriptor;  // of the copy, or -1; open as long as the loader knows the library by it
  uintptr_t code_start;
  uintptr_t code_end;
  bool uses_ffi_hooks;
  bool has_prefixed_names;
};

static const char ffi_prefix[] = "__tvm_ffi_";

static bool write_at(int descriptor, const void *data, size_t size, size_t at) {
  for (size_t done = 0; done < size;) {
    ssize_t wrote =
        pwrite(descriptor, (const uint8_t *)data + done, size - done, (off_t)(at + done));
    if (wrote < 0 && errno != EINTR) return false;
    if (wrote > 0) done += (size_t)wrote;
  }
  return true;
}

static bool write_copy(int descriptor, const prt_elf *elf) {
  if (!write_at(descriptor, elf->data, elf->size, 0)) return false;
  for (size_t i = 0; i < elf->symbol_count; i++) {
    prt_elf_symbol symbol = prt_elf_symbol_at(elf, i);
    uintptr_t hook = symbol.section ? 0 : prt_hook_address(symbol.name);
    if (!hook) continue;
    ElfW(Sym) record;
    memcpy(&record, elf->data + symbol.record_at, sizeof record);
    record.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);
    record.st_other = STV_HIDDEN;
    record.st_shndx = SHN_ABS;
    record.st_value = hook;
    if (!write_at(descriptor, &record, sizeof record, symbol.record_at)) return false;
  }
  return true;
}

static bool is_loaded(const char *path) {
  void *handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (handle) dlclose(handle);
  return handle != NULL;
}

static packrt_status load_copy(packrt_library *library, const prt_elf *elf, packrt_error *error) {
  library->descriptor = memfd_create("packrt kernels", MFD_CLOEXEC);
  if (library->descriptor < 0 || !write_copy(library->descriptor, elf)) {
    return prt_fail_system(error, "copy", "the library");
  }
  char path[32];
  for (;;) {
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", library->descriptor);
    if (!is_loaded(path)) break;
    // An earlier library of this name could not be unloaded.
    int higher = fcntl(library->descriptor, F_DUPFD_CLOEXEC, library->descriptor + 1);
    if (higher < 0) return prt_fail_system(error, "copy", "the library");
    close(library->descriptor);
    library->descriptor = higher;
  }
  library->handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  return PACKRT_OK;
}

static bool needs_copy(const prt_elf *elf, const char *path) {
  // Without a slash, dlopen would search the system's folders.
  if (!path || !strchr(path, '/')) return true;
  for (size_t i = 0; i < elf->symbol_count; i++) {
    prt_elf_symbol symbol = prt_elf_symbol_at(elf, i);
    if (!symbol.section && prt_hook_address(symbol.name)) return true;
    if (prt_starts_with(symbol.name, ffi_prefix)) return true;
  }
  return is_loaded(path);
}

static void fill_slots(packrt_library *library, const prt_elf *elf, uintptr_t base) {
  for (size_t i = 0; i < elf->symbol_count; i++) {
    prt_elf_symbol symbol = prt_elf_symbol_at(elf, i);
    const char *name = symbol.name;
    if (strstr(name, "TVMFFI")) library->uses_ffi_hooks = true;
    if (prt_starts_with(name, ffi_prefix) && strcmp(name, "__tvm_ffi_library_ctx") != 0)
      library->has_prefixed_names = true;
    uintptr_t hook = symbol.section && prt_starts_with(name, "__") ? prt_hook_address(name + 2) : 0;
    if (hook) memcpy((void *)(base + (uintptr_t)symbol.value), &hook, sizeof hook);
  }
}

// Only glibc's loader leaves an absolute symbol as it is. musl's adds the library's address.
static packrt_status check_imports(const prt_elf *elf, packrt_error *error) {
#ifdef __GLIBC__
  (void)elf, (void)error;
#else
  for (size_t i = 0; i < elf->symbol_count; i++) {
    prt_elf_symbol symbol = prt_elf_symbol_at(elf, i);
    if (symbol.section || !prt_hook_address(symbol.name)) continue;
    return PACKRT_FAIL(error, PACKRT_UNSUPPORTED,
                       "the library imports TVM's hook '%s', which musl's loader cannot connect; "
                       "link the kernels into the program, or use glibc",
                       symbol.name);
  }
#endif
  return PACKRT_OK;
}

static packrt_status load(packrt_library *library, const prt_elf *elf, const char *path,
                          packrt_error *error) {
  packrt_library_info info;
  PACKRT_TRY(prt_inspect_library(elf, &info, error));
  if (info.blob.size) {
    packrt_bytes graph;
    packrt_params params;
    PACKRT_TRY(packrt_tvm_blob_open(info.blob.data, info.blob.size, &graph, &params, error));
  }
  if (!info.native || elf->wide != (sizeof(void *) == 8)) {
    return PACKRT_FAIL(error, PACKRT_UNSUPPORTED, "the library is for %s, but this machine is %s",
                       info.cpu, prt_native_cpu());
  }
  if (!info.shared)
    return PACKRT_FAIL(error, PACKRT_WRONG_FILE,
                       "this is an object file: link it into the program, or with 'cc -shared'");
  PACKRT_TRY(check_imports(elf, error));
  if (needs_copy(elf, path)) {
    PACKRT_TRY(load_copy(library, elf, error));
  } else {
    library->handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  }
  struct link_map *map;
  if (!library->handle || dlinfo(library->handle, RTLD_DI_LINKMAP, (void *)&map) != 0) {
    return PACKRT_FAIL(error, PACKRT_SYSTEM_ERROR, "cannot load the library: %s", dlerror());
  }
  library->code_start = map->l_addr + (uintptr_t)elf->code_start;
  library->code_end = map->l_addr + (uintptr_t)elf->code_end;
  fill_slots(library, elf, map->l_addr);
  return PACKRT_OK;
}

packrt_status prt_library_open(packrt_library **library, const void *data, size_t size,
                               const char *path, packrt_error *error) {
  *library = NULL;
  prt_elf elf;
  PACKRT_TRY(prt_elf_open(&elf, data, size, error));
  packrt_library *opened = prt_allocate(sizeof *opened, error);
  if (!opened) return PACKRT_NO_MEMORY;
  opened->descriptor = -1;
  packrt_status status = load(opened, &elf, path, error);
  if (status == PACKRT_OK) {
    *library = opened;
  } else {
    packrt_library_close(opened);
  }
  return status;
}

// dlsym also searches the library's dependencies, and finds data: a graph must reach neither.
static uintptr_t find_code(const packrt_library *library, const char *name) {
  uintptr_t address = (uintptr_t)dlsym(library->handle, name);
  return address >= library->code_start && address < library->code_end ? address : 0;
}

bool packrt_library_find(const packrt_library *library, const char *name,
                         packrt_function *function) {
  if (!library) return false;
  uintptr_t address = 0;
  if (library->has_prefixed_names) {
    char *prefixed;
    if (asprintf(&prefixed, "%s%s", ffi_prefix, name) < 0) return false;
    address = find_code(library, prefixed);
    free(prefixed);
  }
  // Only TVM 0.21 has the new convention under bare names.
  bool is_ffi = address || (library->uses_ffi_hooks && !library->has_prefixed_names);
  if (!address) address = find_code(library, name);
  if (!address) return false;
  *function =
      (packrt_function){.name = name,
                        .convention = is_ffi ? &packrt_tvm_ffi_convention : &packrt_tvm_convention,
                        .address = (void (*)(void))address};
  return true;
}

void packrt_library_close(packrt_library *library) {
  if (!library) return;
  if (library->handle) dlclose(library->handle);
  if (library->descriptor >= 0) close(library->descriptor);
  free(library);
}

#endif
