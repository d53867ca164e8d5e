// Comparisons, functions of truth values, and selection. Any byte but 0 is true.
#include "../core/tensor.h"
#include "../loops/wide.h"
#include "broadcast.h"

// ---- Comparisons: (a, b, a walk over both, attributes, output)

static inline bool outcome(prt_comparison_attrs wanted, bool less, bool equal) {
  return ((less & (wanted.if_less != 0)) | (equal & (wanted.if_equal != 0))) ^
         (wanted.negated != 0);
}

#define DEFINE_COMPARISON(name, Type, type_bit)                                       \
  static void name##_row(const void *attrs, const prt_row *given) {                   \
    const prt_comparison_attrs wanted = *(const prt_comparison_attrs *)attrs;         \
    const prt_row row = *given;                                                       \
    PRT_MAP_ROW_QUICKLY(row, Type, uint8_t, outcome(wanted, a < b, a == b))           \
  }                                                                                   \
  packrt_status packrt_prepare_##name(const packrt_call *call, packrt_needs *needs) { \
    return prt_prepare_broadcast(call, needs, type_bit, PRT_BOOLEAN,                  \
                                 sizeof(prt_comparison_attrs));                       \
  }                                                                                   \
  packrt_status packrt_op_##name(packrt_call *call) { return prt_run_rows(call, name##_row); }

DEFINE_COMPARISON(compare_f32, float, PRT_FLOAT32)
DEFINE_COMPARISON(compare_s32, int32_t, PRT_INT32)
DEFINE_COMPARISON(compare_s64, int64_t, PRT_INT64)

static inline bool scaled_outcome(const prt_scaled_comparison_attrs *attrs, int32_t a, int32_t b) {
  a = prt_rescale((a - attrs->a_zero_point) * 256, attrs->a_scale);
  b = prt_rescale((b - attrs->b_zero_point) * 256, attrs->b_scale);
  return outcome(attrs->wanted, a < b, a == b);
}

static packrt_status prepare_scaled(const packrt_call *call, packrt_needs *needs, prt_types type) {
  PACKRT_TRY(
      prt_prepare_broadcast(call, needs, type, PRT_BOOLEAN, sizeof(prt_scaled_comparison_attrs)));
  const prt_scaled_comparison_attrs *attrs = prt_data(call, PRT_ARG_ATTRS);
  PRT_REQUIRE(call, prt_is_s16(attrs->a_zero_point) && prt_is_s16(attrs->b_zero_point),
              "zero points within int16");
  PRT_REQUIRE(call, prt_valid_scales(&attrs->a_scale, 1) && prt_valid_scales(&attrs->b_scale, 1),
              "valid scales");
  return PACKRT_OK;
}

#define DEFINE_SCALED_COMPARISON(name, Type, type_bit)                                       \
  static void name##_row(const void *context, const prt_row *given) {                        \
    const prt_scaled_comparison_attrs attrs = *(const prt_scaled_comparison_attrs *)context; \
    const prt_row row = *given;                                                              \
    PRT_MAP_ROW_QUICKLY(row, Type, uint8_t, scaled_outcome(&attrs, a, b))                    \
  }                                                                                          \
  packrt_status packrt_prepare_##name(const packrt_call *call, packrt_needs *needs) {        \
    return prepare_scaled(call, needs, type_bit);                                            \
  }                                                                                          \
  packrt_status packrt_op_##name(packrt_call *call) { return prt_run_rows(call, name##_row); }

DEFINE_SCALED_COMPARISON(compare_s8, int8_t, PRT_INT8)
DEFINE_SCALED_COMPARISON(compare_s16, int16_t, PRT_INT16)

// ---- Any function of two truth values: (a, b, a walk over both, attributes, output)

static void logical_row(const void *context, const prt_row *given) {
  const prt_logical_attrs *attrs = context;
  const bool if_neither = attrs->if_neither != 0;
  const bool if_one = attrs->if_one != 0;
  const bool if_both = attrs->if_both != 0;
  const prt_row row = *given;
  PRT_MAP_ROW_QUICKLY(row, uint8_t, uint8_t, !a != !b ? if_one : a ? if_both : if_neither)
}

packrt_status packrt_prepare_logical(const packrt_call *call, packrt_needs *needs) {
  return prt_prepare_broadcast(call, needs, PRT_BOOLEAN, PRT_BOOLEAN, sizeof(prt_logical_attrs));
}

packrt_status packrt_op_logical(packrt_call *call) { return prt_run_rows(call, logical_row); }

// ---- Selection. The two walks keep in step; the condition's has nothing on its second side.

enum { CONDITION, IF_TRUE, IF_FALSE, CONDITION_WALK, CHOICES_WALK, OUTPUT };

packrt_status packrt_prepare_select(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_BOOLEAN, PRT_ANY_TYPE, PRT_ANY_TYPE, PRT_ATTRS, PRT_ATTRS, PRT_ANY_TYPE);
  PACKRT_TRY(prt_check_tensors(call, types));
  packrt_dtype type = prt_arg(call, OUTPUT)->dtype;
  PRT_REQUIRE(call,
              prt_same_dtype(type, prt_arg(call, IF_TRUE)->dtype) &&
                  prt_same_dtype(type, prt_arg(call, IF_FALSE)->dtype) && type.lanes == 1 &&
                  (type.bits == 8 || type.bits == 16 || type.bits == 32 || type.bits == 64),
              "choices and an output of one type, of 8 to 64 bits");
  int32_t count = prt_elements(call, OUTPUT);
  PRT_REQUIRE(call,
              prt_check_walk(call, CONDITION_WALK, prt_elements(call, CONDITION), 1) == count &&
                  prt_check_walk(call, CHOICES_WALK, prt_elements(call, IF_TRUE),
                                 prt_elements(call, IF_FALSE)) == count,
              "walks that fit its tensors");
  PRT_REQUIRE(call,
              !count || prt_start_walk(call, CONDITION_WALK).inner.length ==
                            prt_start_walk(call, CHOICES_WALK).inner.length,
              "walks that keep in step");
  return PACKRT_OK;
}

// Elements of any type are moved as unsigned integers of their width.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define SELECT_ROW(Type)                                                        \
  {                                                                             \
    typedef Type __attribute__((may_alias)) bits;                               \
    if (PRT_ON_HOST && !row.a_step && !row.b_step) {                            \
      PRT_ROW_WITH_STEPS(row, bits, bits, 0, 0, truths[i * truth_step] ? a : b) \
    } else {                                                                    \
      PRT_MAP_ROW_QUICKLY(row, bits, bits, truths[i * truth_step] ? a : b)      \
    }                                                                           \
    break;                                                                      \
  }
// NOLINTEND(bugprone-macro-parentheses)

static void select_row(const uint8_t *truths, ptrdiff_t truth_step, prt_row row, ptrdiff_t width) {
  switch (width) {
    case 1:
      SELECT_ROW(uint8_t)
    case 2:
      SELECT_ROW(uint16_t)
    case 4:
      SELECT_ROW(uint32_t)
    default:
      SELECT_ROW(uint64_t)
  }
}

static packrt_status run_select(packrt_call *call) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  ptrdiff_t width = prt_arg(call, OUTPUT)->dtype.bits / 8;
  prt_walk truths = prt_start_walk(call, CONDITION_WALK);
  prt_walk walk = prt_start_walk(call, CHOICES_WALK);
  while (prt_next_run(&truths) && prt_next_run(&walk)) {
    prt_row row = {(const uint8_t *)prt_data(call, IF_TRUE) + walk.offsets[0] * width,
                   (const uint8_t *)prt_data(call, IF_FALSE) + walk.offsets[1] * width,
                   (uint8_t *)prt_data(call, OUTPUT) + width * walk.run * walk.inner.length,
                   walk.inner.strides[0],
                   walk.inner.strides[1],
                   walk.inner.length};
    const uint8_t *condition = (const uint8_t *)prt_data(call, CONDITION) + truths.offsets[0];
    if (PRT_ON_HOST && truths.inner.strides[0] == 1) {
      select_row(condition, 1, row, width);
    } else {
      select_row(condition, truths.inner.strides[0], row, width);
    }
  }
  return PACKRT_OK;
}
PRT_DEFINE_WIDE_KERNEL(select)
