// Arithmetic on floats and plain integers with broadcasting, a kernel for each operation:
// (a, b, a walk over both, output).
#include "../loops/powers.h"
#include "../loops/wide.h"
#include "broadcast.h"

#define DEFINE_KERNEL(name, type_bit, loop)                                           \
  packrt_status packrt_prepare_##name(const packrt_call *call, packrt_needs *needs) { \
    return prt_prepare_broadcast(call, needs, type_bit, type_bit, 0);                 \
  }                                                                                   \
  packrt_status packrt_op_##name(packrt_call *call) { return prt_run_rows(call, loop); }

// ---- float32. `result` is an expression of the elements `a` and `b`.

#define DEFINE_F32(name, result)                                                     \
  static void name##_row(const void *attrs, const prt_row *given) {                  \
    (void)attrs;                                                                     \
    const prt_row row = *given;                                                      \
    PRT_MAP_ROW_QUICKLY(row, float, float, prt_with_plain_nan(result))               \
  }                                                                                  \
  PRT_DEFINE_WIDE(name##_row, (const void *attrs, const prt_row *row), (attrs, row)) \
  DEFINE_KERNEL(name, PRT_FLOAT32, wide_##name##_row)

DEFINE_F32(divide_f32, a / b)
DEFINE_F32(floor_divide_f32, prt_floor_divide(a, b))
DEFINE_F32(fmod_f32, prt_fmod(a, b))
DEFINE_F32(floor_mod_f32, prt_floor_mod(a, b))
DEFINE_F32(power_f32, prt_power(a, b))
DEFINE_F32(squared_difference_f32, (a - b) * (a - b))

// ---- Integers, which wrap on overflow. Division by zero gives 0, and so does its remainder.

#define DEFINE_INTEGER(name, bits, result)                          \
  static void name##_row(const void *attrs, const prt_row *given) { \
    (void)attrs;                                                    \
    const prt_row row = *given;                                     \
    PRT_MAP_ROW(row, int##bits##_t, int##bits##_t, result)          \
  }                                                                 \
  DEFINE_KERNEL(name, PRT_INT##bits, name##_row)

// A negative power is 1 over the positive one, rounded towards zero.
static int64_t whole_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  uint64_t square = (uint64_t)base;
  for (uint64_t left = (uint64_t)exponent; left; left /= 2, square *= square) {
    if (left % 2) result *= square;
  }
  return (int64_t)result;
}

// The lowest number over -1 would overflow.
#define QUOTIENT (b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b)
#define REMAINDER (b == 0 || b == -1 ? 0 : a % b)
#define ROUNDED_UP (REMAINDER != 0 && (a < 0) != (b < 0))

#define DEFINE_DIVISIONS(bits)                                      \
  DEFINE_INTEGER(divide_s##bits, bits, QUOTIENT)                    \
  DEFINE_INTEGER(fmod_s##bits, bits, REMAINDER)                     \
  DEFINE_INTEGER(floor_divide_s##bits, bits, QUOTIENT - ROUNDED_UP) \
  DEFINE_INTEGER(floor_mod_s##bits, bits, REMAINDER + (ROUNDED_UP ? b : 0))

DEFINE_DIVISIONS(32)
DEFINE_DIVISIONS(64)
DEFINE_INTEGER(power_s32, 32, whole_power(a, b))
DEFINE_INTEGER(power_s64, 64, whole_power(a, b))

DEFINE_INTEGER(add_s64, 64, (uint64_t)a + (uint64_t)b)
DEFINE_INTEGER(subtract_s64, 64, (uint64_t)a - (uint64_t)b)
DEFINE_INTEGER(multiply_s64, 64, ((uint64_t)a * (uint64_t)b))
DEFINE_INTEGER(maximum_s64, 64, a > b ? a : b)
DEFINE_INTEGER(minimum_s64, 64, a < b ? a : b)
