#include "elf_file.h"

#include <elf.h>

#include "../core/bytes.h"
#include "../core/error.h"
#include "packrt/identify.h"

// 0 beyond the end of the file.
static uint64_t read_number(const prt_elf *elf, size_t at, size_t bytes) {
  uint64_t value = 0;
  if (!prt_within(at, bytes, elf->size)) return 0;
  for (size_t i = 0; i < bytes; i++)
    value = value << 8 | elf->data[at + (elf->big_endian ? i : bytes - 1 - i)];
  return value;
}

#define FIELD_OF(elf, at, type, name) \
  read_number(elf, prt_add(at, offsetof(type, name)), sizeof(((type *)0)->name))
#define FIELD(elf, at, record, name) \
  ((elf)->wide ? FIELD_OF(elf, at, Elf64_##record, name) : FIELD_OF(elf, at, Elf32_##record, name))
#define RECORD_BYTES(elf, record) ((elf)->wide ? sizeof(Elf64_##record) : sizeof(Elf32_##record))

typedef struct section {
  uint64_t type;
  uint64_t address;
  size_t at;
  size_t size;
  size_t link;
} section;

static section section_at(const prt_elf *elf, size_t index) {
  if (index >= elf->section_count) return (section){0};
  size_t at = elf->sections_at + index * RECORD_BYTES(elf, Shdr);
  return (section){FIELD(elf, at, Shdr, sh_type), FIELD(elf, at, Shdr, sh_addr),
                   prt_size(FIELD(elf, at, Shdr, sh_offset)),
                   prt_size(FIELD(elf, at, Shdr, sh_size)),
                   prt_size(FIELD(elf, at, Shdr, sh_link))};
}

static packrt_status check_range(const prt_elf *elf, size_t at, size_t bytes, packrt_error *error) {
  if (prt_within(at, bytes, elf->size)) return PACKRT_OK;
  return PRT_FAIL_SIZES(
      error, PACKRT_TRUNCATED, prt_add(at, bytes), elf->size,
      "the library is truncated or damaged: %zu bytes are needed and there are %zu",
      prt_add(at, bytes), elf->size);
}

static packrt_status read_segments(prt_elf *elf, packrt_error *error) {
  size_t at = prt_size(FIELD(elf, 0, Ehdr, e_phoff));
  size_t count = (size_t)FIELD(elf, 0, Ehdr, e_phnum);
  PACKRT_TRY(check_range(elf, at, count * RECORD_BYTES(elf, Phdr), error));
  for (; count; count--, at += RECORD_BYTES(elf, Phdr)) {
    if (FIELD(elf, at, Phdr, p_type) != PT_LOAD) continue;
    uint64_t bytes = FIELD(elf, at, Phdr, p_filesz);
    PACKRT_TRY(check_range(elf, prt_size(FIELD(elf, at, Phdr, p_offset)), prt_size(bytes), error));
    if (!(FIELD(elf, at, Phdr, p_flags) & PF_X)) continue;
    if (!elf->code_end) elf->code_start = FIELD(elf, at, Phdr, p_vaddr);
    elf->code_end = FIELD(elf, at, Phdr, p_vaddr) + bytes;
  }
  return PACKRT_OK;
}

static packrt_status find_symbols(prt_elf *elf, packrt_error *error) {
  elf->sections_at = prt_size(FIELD(elf, 0, Ehdr, e_shoff));
  elf->section_count = (size_t)FIELD(elf, 0, Ehdr, e_shnum);
  PACKRT_TRY(
      check_range(elf, elf->sections_at, elf->section_count * RECORD_BYTES(elf, Shdr), error));
  for (size_t i = 0; i < elf->section_count; i++) {
    section symbols = section_at(elf, i);
    if (symbols.type != (elf->shared ? SHT_DYNSYM : SHT_SYMTAB)) continue;
    section names = section_at(elf, symbols.link);
    PACKRT_TRY(check_range(elf, symbols.at, symbols.size, error));
    PACKRT_TRY(check_range(elf, names.at, names.size, error));
    if (!names.size || elf->data[names.at + names.size - 1]) break;
    elf->symbols_at = symbols.at;
    elf->symbol_count = symbols.size / RECORD_BYTES(elf, Sym);
    elf->names = (packrt_bytes){elf->data + names.at, names.size};
    return PACKRT_OK;
  }
  return PACKRT_FAIL(
      error, PACKRT_MALFORMED,
      "the library has no readable symbol table (were its section headers stripped?)");
}

packrt_status prt_elf_open(prt_elf *elf, const void *data, size_t size, packrt_error *error) {
  *elf = (prt_elf){.data = data, .size = size};
  if (!data || size < SELFMAG || memcmp(data, ELFMAG, SELFMAG) != 0) {
    return PACKRT_FAIL(error, PACKRT_WRONG_FILE, "expected an ELF library, but this is %s",
                       packrt_identify(data, size));
  }
  PACKRT_TRY(check_range(elf, 0, sizeof(Elf64_Ehdr), error));
  elf->wide = elf->data[EI_CLASS] == ELFCLASS64;
  elf->big_endian = elf->data[EI_DATA] == ELFDATA2MSB;
  elf->machine = (unsigned)FIELD(elf, 0, Ehdr, e_machine);
  uint64_t type = FIELD(elf, 0, Ehdr, e_type);
  elf->shared = type == ET_DYN;
  if (type != ET_DYN && type != ET_REL) {
    return PACKRT_FAIL(error, PACKRT_WRONG_FILE,
                       "expected a library or an object, but this is a program");
  }
  PACKRT_TRY(read_segments(elf, error));
  return find_symbols(elf, error);
}

prt_elf_symbol prt_elf_symbol_at(const prt_elf *elf, size_t index) {
  size_t at = elf->symbols_at + index * RECORD_BYTES(elf, Sym);
  uint64_t name = FIELD(elf, at, Sym, st_name);
  return (prt_elf_symbol){name < elf->names.size ? (const char *)elf->names.data + name : "", at,
                          (unsigned)FIELD(elf, at, Sym, st_shndx), FIELD(elf, at, Sym, st_value),
                          FIELD(elf, at, Sym, st_size)};
}

bool prt_elf_symbol_bytes(const prt_elf *elf, const prt_elf_symbol *symbol, packrt_bytes *bytes) {
  section home = section_at(elf, symbol->section);
  size_t offset = prt_size(symbol->value - (elf->shared ? home.address : 0));
  size_t size = prt_size(symbol->size);
  if (home.type != SHT_PROGBITS || !prt_within(home.at, home.size, elf->size) ||
      !prt_within(offset, size, home.size))
    return false;
  *bytes = (packrt_bytes){elf->data + home.at + offset, size};
  return true;
}

const char *prt_elf_cpu(const prt_elf *elf) {
  switch (elf->machine) {
    case EM_X86_64:
      return "x86_64";
    case EM_386:
      return "i386";
    case EM_AARCH64:
      return "aarch64";
    case EM_ARM:
      return "arm";
    case EM_RISCV:
      return elf->wide ? "riscv64" : "riscv32";
    case EM_S390:
      return "s390x";
    case EM_PPC64:
      return "ppc64";
    case EM_MIPS:
      return "mips";
    default:
      return "another CPU";
  }
}

const char *prt_native_cpu(void) {
  // The linker places the header of the program or library that holds this code.
  extern const uint8_t __ehdr_start[] __attribute__((visibility("hidden")));  // NOLINT
  prt_elf own = {.data = __ehdr_start,
                 .size = sizeof(Elf64_Ehdr),
                 .wide = sizeof(void *) == 8,
                 .big_endian = PRT_BIG_ENDIAN};
  own.machine = (unsigned)FIELD(&own, 0, Ehdr, e_machine);
  return prt_elf_cpu(&own);
}
