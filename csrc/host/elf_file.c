#include "elf_file.h"

#include "../core/bytes.h"
#include "../core/error.h"
#include "packrt/identify.h"

// The format's numbers stand here because only Linux has <elf.h>.
static const uint8_t magic[] = {0x7F, 'E', 'L', 'F'};
enum { CLASS_AT = 4, CLASS_WIDE = 2, ORDER_AT = 5, ORDER_BIG = 2, WIDE_HEADER_BYTES = 64 };
enum { FILE_OBJECT = 1, FILE_LIBRARY = 3 };
enum { SEGMENT_LOADED = 1, SEGMENT_IS_CODE = 1 };
enum { SECTION_DATA = 1, SECTION_SYMBOLS = 2, SECTION_DYNAMIC_SYMBOLS = 11 };
enum {
  MACHINE_I386 = 3,
  MACHINE_MIPS = 8,
  MACHINE_PPC64 = 21,
  MACHINE_S390 = 22,
  MACHINE_ARM = 40,
  MACHINE_X86_64 = 62,
  MACHINE_AARCH64 = 183,
  MACHINE_RISCV = 243,
};

// Where a field lies in its record: in a 32-bit file, and in a 64-bit one.
typedef struct field {
  uint8_t narrow_at, narrow_bytes, wide_at, wide_bytes;
} field;

static const field file_type = {16, 2, 16, 2};
static const field file_machine = {18, 2, 18, 2};
static const field file_segments_at = {28, 4, 32, 8};
static const field file_sections_at = {32, 4, 40, 8};
static const field file_segment_count = {44, 2, 56, 2};
static const field file_section_count = {48, 2, 60, 2};

static const field segment_type = {0, 4, 0, 4};
static const field segment_offset = {4, 4, 8, 8};
static const field segment_address = {8, 4, 16, 8};
static const field segment_stored_bytes = {16, 4, 32, 8};
static const field segment_flags = {24, 4, 4, 4};

static const field section_type = {4, 4, 4, 4};
static const field section_address = {12, 4, 16, 8};
static const field section_offset = {16, 4, 24, 8};
static const field section_size = {20, 4, 32, 8};
static const field section_link = {24, 4, 40, 4};

static const field symbol_name = {0, 4, 0, 4};
static const field symbol_value = {4, 4, 8, 8};
static const field symbol_size = {8, 4, 16, 8};
static const field symbol_section = {14, 2, 6, 2};

static size_t segment_record_bytes(const prt_elf *elf) { return elf->wide ? 56 : 32; }
static size_t section_record_bytes(const prt_elf *elf) { return elf->wide ? 64 : 40; }
static size_t symbol_record_bytes(const prt_elf *elf) { return elf->wide ? 24 : 16; }

// 0 beyond the end of the file.
static uint64_t read_number(const prt_elf *elf, size_t at, size_t bytes) {
  uint64_t value = 0;
  if (!prt_within(at, bytes, elf->size)) return 0;
  for (size_t i = 0; i < bytes; i++)
    value = value << 8 | elf->data[at + (elf->big_endian ? i : bytes - 1 - i)];
  return value;
}

static uint64_t read_field(const prt_elf *elf, size_t record_at, field place) {
  return elf->wide ? read_number(elf, prt_add(record_at, place.wide_at), place.wide_bytes)
                   : read_number(elf, prt_add(record_at, place.narrow_at), place.narrow_bytes);
}

typedef struct section {
  uint64_t type;
  uint64_t address;
  size_t at;
  size_t size;
  size_t link;
} section;

static section section_at(const prt_elf *elf, size_t index) {
  if (index >= elf->section_count) return (section){0};
  size_t at = elf->sections_at + index * section_record_bytes(elf);
  return (section){read_field(elf, at, section_type), read_field(elf, at, section_address),
                   prt_size(read_field(elf, at, section_offset)),
                   prt_size(read_field(elf, at, section_size)),
                   prt_size(read_field(elf, at, section_link))};
}

static packrt_status check_range(const prt_elf *elf, size_t at, size_t bytes, packrt_error *error) {
  if (prt_within(at, bytes, elf->size)) return PACKRT_OK;
  return PRT_FAIL_SIZES(
      error, PACKRT_TRUNCATED, prt_add(at, bytes), elf->size,
      "the library is truncated or damaged: %zu bytes are needed and there are %zu",
      prt_add(at, bytes), elf->size);
}

static packrt_status read_segments(prt_elf *elf, packrt_error *error) {
  size_t at = prt_size(read_field(elf, 0, file_segments_at));
  size_t count = (size_t)read_field(elf, 0, file_segment_count);
  PACKRT_TRY(check_range(elf, at, count * segment_record_bytes(elf), error));
  for (; count; count--, at += segment_record_bytes(elf)) {
    if (read_field(elf, at, segment_type) != SEGMENT_LOADED) continue;
    uint64_t bytes = read_field(elf, at, segment_stored_bytes);
    PACKRT_TRY(
        check_range(elf, prt_size(read_field(elf, at, segment_offset)), prt_size(bytes), error));
    if (!(read_field(elf, at, segment_flags) & SEGMENT_IS_CODE)) continue;
    if (!elf->code_end) elf->code_start = read_field(elf, at, segment_address);
    elf->code_end = read_field(elf, at, segment_address) + bytes;
  }
  return PACKRT_OK;
}

static packrt_status find_symbols(prt_elf *elf, packrt_error *error) {
  elf->sections_at = prt_size(read_field(elf, 0, file_sections_at));
  elf->section_count = (size_t)read_field(elf, 0, file_section_count);
  PACKRT_TRY(
      check_range(elf, elf->sections_at, elf->section_count * section_record_bytes(elf), error));
  for (size_t i = 0; i < elf->section_count; i++) {
    section symbols = section_at(elf, i);
    if (symbols.type != (elf->shared ? SECTION_DYNAMIC_SYMBOLS : SECTION_SYMBOLS)) continue;
    section names = section_at(elf, symbols.link);
    PACKRT_TRY(check_range(elf, symbols.at, symbols.size, error));
    PACKRT_TRY(check_range(elf, names.at, names.size, error));
    if (!names.size || elf->data[names.at + names.size - 1]) break;
    elf->symbols_at = symbols.at;
    elf->symbol_count = symbols.size / symbol_record_bytes(elf);
    elf->names = (packrt_bytes){elf->data + names.at, names.size};
    return PACKRT_OK;
  }
  return PACKRT_FAIL(
      error, PACKRT_MALFORMED,
      "the library has no readable symbol table (were its section headers stripped?)");
}

packrt_status prt_elf_open(prt_elf *elf, const void *data, size_t size, packrt_error *error) {
  *elf = (prt_elf){.data = data, .size = size};
  if (!data || size < sizeof magic || memcmp(data, magic, sizeof magic) != 0) {
    return PACKRT_FAIL(error, PACKRT_WRONG_FILE, "expected an ELF library, but this is %s",
                       packrt_identify(data, size));
  }
  PACKRT_TRY(check_range(elf, 0, WIDE_HEADER_BYTES, error));
  elf->wide = elf->data[CLASS_AT] == CLASS_WIDE;
  elf->big_endian = elf->data[ORDER_AT] == ORDER_BIG;
  elf->machine = (unsigned)read_field(elf, 0, file_machine);
  uint64_t type = read_field(elf, 0, file_type);
  elf->shared = type == FILE_LIBRARY;
  if (type != FILE_LIBRARY && type != FILE_OBJECT) {
    return PACKRT_FAIL(error, PACKRT_WRONG_FILE,
                       "expected a library or an object, but this is a program");
  }
  PACKRT_TRY(read_segments(elf, error));
  return find_symbols(elf, error);
}

prt_elf_symbol prt_elf_symbol_at(const prt_elf *elf, size_t index) {
  size_t at = elf->symbols_at + index * symbol_record_bytes(elf);
  uint64_t name = read_field(elf, at, symbol_name);
  return (prt_elf_symbol){name < elf->names.size ? (const char *)elf->names.data + name : "", at,
                          (unsigned)read_field(elf, at, symbol_section),
                          read_field(elf, at, symbol_value), read_field(elf, at, symbol_size)};
}

bool prt_elf_symbol_bytes(const prt_elf *elf, const prt_elf_symbol *symbol, packrt_bytes *bytes) {
  section home = section_at(elf, symbol->section);
  size_t offset = prt_size(symbol->value - (elf->shared ? home.address : 0));
  size_t size = prt_size(symbol->size);
  if (home.type != SECTION_DATA || !prt_within(home.at, home.size, elf->size) ||
      !prt_within(offset, size, home.size))
    return false;
  *bytes = (packrt_bytes){elf->data + home.at + offset, size};
  return true;
}

const char *prt_elf_cpu(const prt_elf *elf) {
  switch (elf->machine) {
    case MACHINE_X86_64:
      return "x86_64";
    case MACHINE_I386:
      return "i386";
    case MACHINE_AARCH64:
      return "aarch64";
    case MACHINE_ARM:
      return "arm";
    case MACHINE_RISCV:
      return elf->wide ? "riscv64" : "riscv32";
    case MACHINE_S390:
      return "s390x";
    case MACHINE_PPC64:
      return "ppc64";
    case MACHINE_MIPS:
      return "mips";
    default:
      return "another CPU";
  }
}

const char *prt_native_cpu(void) {
  prt_elf own = {.wide = sizeof(void *) == 8};
#if defined(__x86_64__)
  own.machine = MACHINE_X86_64;
#elif defined(__i386__)
  own.machine = MACHINE_I386;
#elif defined(__aarch64__)
  own.machine = MACHINE_AARCH64;
#elif defined(__arm__)
  own.machine = MACHINE_ARM;
#elif defined(__riscv)
  own.machine = MACHINE_RISCV;
#elif defined(__s390__)
  own.machine = MACHINE_S390;
#elif defined(__powerpc64__)
  own.machine = MACHINE_PPC64;
#elif defined(__mips__)
  own.machine = MACHINE_MIPS;
#endif
  return prt_elf_cpu(&own);
}
