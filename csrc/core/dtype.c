// The names of element types.
#include "memory.h"
#include "tensor.h"

// By type code. Up to "complex" the width follows the name; later names fix it.
static const char names[] =
    "int\0uint\0float\0handle\0bfloat\0complex\0bool\0float8_e3m4\0float8_e4m3\0"
    "float8_e4m3b11fnuz\0float8_e4m3fn\0float8_e4m3fnuz\0float8_e5m2\0float8_e5m2fnuz\0"
    "float8_e8m0fnu\0float6_e2m3fn\0float6_e3m2fn\0float4_e2m1fn\0e4m3_float8\0e5m2_float8\0";

enum { FIRST_FLOAT6 = 15, FLOAT4 = 17, OLD_E4M3 = 18, OLD_E5M2 = 19 };

static unsigned fixed_bits(unsigned code) {
  if (code < PACKRT_BOOL) return 0;
  if (code == FLOAT4) return 4;
  return code >= FIRST_FLOAT6 && code < FLOAT4 ? 6 : 8;
}

static unsigned read_number(const char **at) {
  unsigned value = 0;
  for (; **at >= '0' && **at <= '9' && value <= UINT16_MAX; ++*at) {
    value = value * 10 + (unsigned)(**at - '0');
  }
  return value;
}

bool packrt_dtype_parse(const char *name, packrt_dtype *dtype) {
  unsigned code = 0;
  // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Branch): it cannot follow the list
  for (const char *known = names; *known; known += strlen(known) + 1, code++) {
    if (strncmp(name, known, strlen(known)) != 0) continue;
    const char *at = name + strlen(known);
    unsigned bits = code < PACKRT_BOOL ? read_number(&at) : fixed_bits(code);
    unsigned lanes = 1;
    if (*at == 'x') {
      at++;
      lanes = read_number(&at);
    }
    if (*at || bits - 1 >= UINT8_MAX || lanes - 1 >= UINT16_MAX) continue;
    if (code == PACKRT_UINT && bits == 1) {
      code = PACKRT_BOOL;
      bits = 8;
    }
    if (code >= OLD_E4M3) code = code == OLD_E4M3 ? PRT_FLOAT8_E4M3FN : PRT_FLOAT8_E5M2;
    *dtype = (packrt_dtype){(uint8_t)code, (uint8_t)bits, (uint16_t)lanes};
    return true;
  }
  return false;
}

const char *packrt_dtype_name(packrt_dtype dtype, char *name) {
  packrt_error text = packrt_error_init(name, PACKRT_DTYPE_NAME_BYTES);
  unsigned fixed = fixed_bits(dtype.code);
  if (dtype.code > FLOAT4 || (fixed && fixed != dtype.bits)) {
    packrt_error_append(&text, "code%d_bits%d", dtype.code, dtype.bits);
  } else {
    const char *known = names;
    for (unsigned code = 0; code < dtype.code; code++) known += strlen(known) + 1;
    packrt_error_append(&text, "%s", known);
    if (!fixed) packrt_error_append(&text, "%d", dtype.bits);
  }
  if (dtype.lanes != 1) packrt_error_append(&text, "x%d", dtype.lanes);
  return name;
}
