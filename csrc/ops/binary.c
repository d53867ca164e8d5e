// Arithmetic with broadcasting: (a, b, a walk over both, attributes, output).
#include "../loops/mve/mve.h"
#include "../loops/neon/neon.h"
#include "../loops/tables.h"
#include "../loops/wide.h"
#include "broadcast.h"
#include "kinds.h"

typedef packrt_status (*kind_function)(packrt_call *call);

static packrt_status prepare(const packrt_call *call, packrt_needs *needs, prt_types type,
                             size_t attribute_bytes, prt_binary_kind first_kind,
                             prt_binary_kind last_kind) {
  PACKRT_TRY(prt_prepare_broadcast(call, needs, type, type, attribute_bytes));
  int32_t kind = prt_kind_of(call);
  PRT_REQUIRE(call, kind >= (int32_t)first_kind && kind <= (int32_t)last_kind,
              "an operation that it has");
  return PACKRT_OK;
}

// ---- int8

static packrt_status prepare_s8(const packrt_call *call, packrt_needs *needs,
                                prt_binary_kind first_kind, prt_binary_kind last_kind) {
  PACKRT_TRY(prepare(call, needs, PRT_INT8, sizeof(prt_binary_s8_attrs), first_kind, last_kind));
  const prt_binary_s8_attrs *attrs = prt_data(call, PRT_ARG_ATTRS);
  PRT_REQUIRE(call,
              prt_is_s8(attrs->a_zero_point) && prt_is_s8(attrs->b_zero_point) &&
                  prt_valid_range(&attrs->range),
              "zero points and bounds within int8");
  bool sum_may_overflow =
      attrs->kind <= PRT_BINARY_SUBTRACT && (attrs->a_scale.shift > 0 || attrs->b_scale.shift > 0);
  PRT_REQUIRE(call,
              prt_valid_scales(&attrs->a_scale, 1) && prt_valid_scales(&attrs->b_scale, 1) &&
                  prt_valid_scales(&attrs->scale, 1) && !sum_may_overflow,
              "valid scales");
  return PACKRT_OK;
}

static void add_s8(const void *attrs, const prt_row *row) {
  prt_best_add(prt_add_s8_loops)->run(attrs, row);
}

packrt_status packrt_prepare_add_s8(const packrt_call *call, packrt_needs *needs) {
  return prepare_s8(call, needs, PRT_BINARY_ADD, PRT_BINARY_SUBTRACT);
}

packrt_status packrt_op_add_s8(packrt_call *call) { return prt_run_rows(call, add_s8); }

#if PRT_HAS_AVX512
#define DONE_IN_VECTORS(attrs, row)                              \
  ((prt_cpu_has_avx512() && prt_avx512_binary_s8(attrs, row)) || \
   (prt_cpu_has_avx2() && prt_avx2_binary_s8(attrs, row)))
#elif PRT_HAS_AVX2
#define DONE_IN_VECTORS(attrs, row) (prt_cpu_has_avx2() && prt_avx2_binary_s8(attrs, row))
#elif PRT_HAS_NEON
#define DONE_IN_VECTORS(attrs, row) prt_neon_binary_s8(attrs, row)
#elif PRT_HAS_MVE
#define DONE_IN_VECTORS(attrs, row) prt_mve_binary_s8(attrs, row)
#else
#define DONE_IN_VECTORS(attrs, row) false
#endif

// `result` is an expression of `a` and `b`, each less its zero point.
#define DEFINE_S8(kind, result)                                                             \
  static inline int32_t kind##_s8(const prt_binary_s8_attrs *attrs, int32_t a, int32_t b) { \
    a -= attrs->a_zero_point;                                                               \
    b -= attrs->b_zero_point;                                                               \
    return prt_finish_s8(result, attrs->range);                                             \
  }                                                                                         \
  static void kind##_row_s8(const void *context, const prt_row *given) {                    \
    if (DONE_IN_VECTORS(context, given)) return;                                            \
    const prt_binary_s8_attrs attrs = *(const prt_binary_s8_attrs *)context;                \
    const prt_row row = *given;                                                             \
    PRT_MAP_ROW_QUICKLY(row, int8_t, int8_t, kind##_s8(&attrs, a, b))                       \
  }                                                                                         \
  PRT_KIND(binary_s8, kind) { return prt_run_rows(call, kind##_row_s8); }

DEFINE_S8(multiply, prt_rescale(a *b, attrs->scale))
DEFINE_S8(maximum, prt_max(a, b))
DEFINE_S8(minimum, prt_min(a, b))
DEFINE_S8(prelu, a >= 0 ? prt_rescale(a, attrs->a_scale) : prt_rescale(a * b, attrs->scale))

packrt_status packrt_prepare_binary_s8(const packrt_call *call, packrt_needs *needs) {
  return prepare_s8(call, needs, PRT_BINARY_MULTIPLY, PRT_BINARY_PRELU);
}

packrt_status packrt_op_binary_s8(packrt_call *call) {
  static const kind_function kinds[] = {
      [PRT_BINARY_MULTIPLY] = prt_binary_s8_multiply,
      [PRT_BINARY_MAXIMUM] = prt_binary_s8_maximum,
      [PRT_BINARY_MINIMUM] = prt_binary_s8_minimum,
      [PRT_BINARY_PRELU] = prt_binary_s8_prelu,
  };
  return kinds[prt_kind_of(call)](call);
}

// ---- float32

#if PRT_HAS_MVE_FLOATS
#define FLOATS_DONE_IN_VECTORS(attrs, row) prt_mve_binary_f32(attrs, row)
#else
#define FLOATS_DONE_IN_VECTORS(attrs, row) false
#endif

#define FLOAT_ROW(a_step, b_step, result)                            \
  for (ptrdiff_t i = 0; i < row.count; i++) {                        \
    const float a = ((const float *)row.a)[i * (a_step)];            \
    const float b = ((const float *)row.b)[i * (b_step)];            \
    ((float *)row.output)[i] = prt_finish_f32(result, attrs.bounds); \
  }

// Constant steps let the compiler vectorise the usual cases.
#define DEFINE_F32(kind, result)                                                             \
  static void kind##_row_f32(const void *context, const prt_row *given) {                    \
    prt_binary_f32_attrs attrs;                                                              \
    memcpy(&attrs, context, sizeof attrs);                                                   \
    if (FLOATS_DONE_IN_VECTORS(&attrs, given)) return;                                       \
    const prt_row row = *given;                                                              \
    if (row.a_step == 1 && row.b_step == 1) {                                                \
      FLOAT_ROW(1, 1, result)                                                                \
    } else if (PRT_ON_HOST && row.a_step == 1 && row.b_step == 0) {                          \
      FLOAT_ROW(1, 0, result)                                                                \
    } else if (PRT_ON_HOST && row.a_step == 0 && row.b_step == 1) {                          \
      FLOAT_ROW(0, 1, result)                                                                \
    } else {                                                                                 \
      FLOAT_ROW(row.a_step, row.b_step, result)                                              \
    }                                                                                        \
  }                                                                                          \
  PRT_DEFINE_WIDE(kind##_row_f32, (const void *context, const prt_row *row), (context, row)) \
  PRT_KIND(binary_f32, kind) { return prt_run_rows(call, wide_##kind##_row_f32); }

DEFINE_F32(add, a + b)
DEFINE_F32(subtract, a - b)
DEFINE_F32(multiply, (a * b))
DEFINE_F32(maximum, a > b ? a : b)
DEFINE_F32(minimum, a < b ? a : b)
DEFINE_F32(prelu, a >= 0 ? a : a * b)

packrt_status packrt_prepare_binary_f32(const packrt_call *call, packrt_needs *needs) {
  return prepare(call, needs, PRT_FLOAT32, sizeof(prt_binary_f32_attrs), PRT_BINARY_ADD,
                 PRT_BINARY_PRELU);
}

packrt_status packrt_op_binary_f32(packrt_call *call) {
  static const kind_function kinds[] = {
      [PRT_BINARY_ADD] = prt_binary_f32_add,
      [PRT_BINARY_SUBTRACT] = prt_binary_f32_subtract,
      [PRT_BINARY_MULTIPLY] = prt_binary_f32_multiply,
      [PRT_BINARY_MAXIMUM] = prt_binary_f32_maximum,
      [PRT_BINARY_MINIMUM] = prt_binary_f32_minimum,
      [PRT_BINARY_PRELU] = prt_binary_f32_prelu,
  };
  return kinds[prt_kind_of(call)](call);
}

// ---- int32, which wraps on overflow

#define DEFINE_S32(kind, result)                                                                 \
  static void kind##_row_s32(const void *context, const prt_row *given) {                        \
    const prt_bounds bounds = ((const prt_binary_s32_attrs *)context)->bounds;                   \
    const prt_row row = *given;                                                                  \
    for (ptrdiff_t i = 0; i < row.count; i++) {                                                  \
      const int32_t a = ((const int32_t *)row.a)[i * row.a_step];                                \
      const int32_t b = ((const int32_t *)row.b)[i * row.b_step];                                \
      ((int32_t *)row.output)[i] = prt_min(prt_max((int32_t)(result), bounds.low), bounds.high); \
    }                                                                                            \
  }                                                                                              \
  PRT_KIND(binary_s32, kind) { return prt_run_rows(call, kind##_row_s32); }

DEFINE_S32(add, (uint32_t)a + (uint32_t)b)
DEFINE_S32(subtract, (uint32_t)a - (uint32_t)b)
DEFINE_S32(multiply, ((uint32_t)a * (uint32_t)b))
DEFINE_S32(maximum, prt_max(a, b))
DEFINE_S32(minimum, prt_min(a, b))

packrt_status packrt_prepare_binary_s32(const packrt_call *call, packrt_needs *needs) {
  return prepare(call, needs, PRT_INT32, sizeof(prt_binary_s32_attrs), PRT_BINARY_ADD,
                 PRT_BINARY_MINIMUM);
}

packrt_status packrt_op_binary_s32(packrt_call *call) {
  static const kind_function kinds[] = {
      [PRT_BINARY_ADD] = prt_binary_s32_add,
      [PRT_BINARY_SUBTRACT] = prt_binary_s32_subtract,
      [PRT_BINARY_MULTIPLY] = prt_binary_s32_multiply,
      [PRT_BINARY_MAXIMUM] = prt_binary_s32_maximum,
      [PRT_BINARY_MINIMUM] = prt_binary_s32_minimum,
  };
  return kinds[prt_kind_of(call)](call);
}
