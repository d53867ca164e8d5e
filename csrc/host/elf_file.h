// ELF files of any word size and byte order, read as data.
#ifndef PRT_ELF_H
#define PRT_ELF_H

#include "packrt/function.h"

typedef struct prt_elf {
  const uint8_t *data;
  size_t size;
  bool wide;
  bool big_endian;
  bool shared;
  unsigned machine;
  uint64_t code_start;  // addresses, before relocation
  uint64_t code_end;
  size_t sections_at;
  size_t section_count;
  size_t symbols_at;
  size_t symbol_count;
  packrt_bytes names;
} prt_elf;

typedef struct prt_elf_symbol {
  const char *name;
  size_t record_at;
  unsigned section;  // 0 for an import
  uint64_t value;
  uint64_t size;
} prt_elf_symbol;

// Also checks that the file holds every segment, since the loader would fault on one that is cut.
packrt_status prt_elf_open(prt_elf *elf, const void *data, size_t size, packrt_error *error);

// A dynamic symbol of a library, or any symbol of an object.
prt_elf_symbol prt_elf_symbol_at(const prt_elf *elf, size_t index);

// False if the symbol's bytes are not in the file.
bool prt_elf_symbol_bytes(const prt_elf *elf, const prt_elf_symbol *symbol, packrt_bytes *bytes);

const char *prt_elf_cpu(const prt_elf *elf);
const char *prt_native_cpu(void);

#endif
