// Functions of one int16 element: (input, [table,] [attributes,] output).
#include "../loops/fixed_point.h"
#include "../loops/gates.h"
#include "unary.h"

enum { TABLE = 1 };

static const void *attrs_of(const packrt_call *call) { return prt_data(call, call->count - 2); }

static inline int32_t saturated(int32_t value) {
  return prt_min(prt_max(value, INT16_MIN), INT16_MAX);
}

// ---- Any smooth function, as straight lines between 513 evenly spaced results

packrt_status packrt_prepare_interpolate_s16(const packrt_call *call, packrt_needs *needs) {
  PRT_SIGNATURE(types, PRT_INT16, PRT_INT16 | PRT_CONSTANT, PRT_INT16);
  PACKRT_TRY(prt_prepare_unary(call, needs, types));
  PRT_REQUIRE(call, prt_elements(call, TABLE) == 513, "a table of 513 results");
  return PACKRT_OK;
}

static inline int32_t interpolated(const int16_t *table, int32_t x) {
  const int16_t *ends = table + 256 + (x >> 7);
  return ends[0] + (((ends[1] - ends[0]) * (x & 127) + 64) >> 7);
}

packrt_status packrt_op_interpolate_s16(packrt_call *call) {
  const int16_t *table = prt_data(call, TABLE);
  PRT_MAP(call, int16_t, int16_t, interpolated(table, x));
  return PACKRT_OK;
}

// ---- The logistic function and tanh, both from a table of the former

static packrt_status prepare_s_curve(const packrt_call *call, packrt_needs *needs) {
  PRT_SIGNATURE(types, PRT_INT16, PRT_INT16 | PRT_CONSTANT, PRT_ATTRS, PRT_INT16);
  PACKRT_TRY(prt_prepare_unary(call, needs, types));
  PRT_REQUIRE(call, prt_elements(call, TABLE) == PRT_CURVE_POINTS, "a table of 256 results");
  PRT_REQUIRE(call, PRT_HOLDS(call, 2, prt_s_curve_attrs), "its attributes");
  const prt_s_curve_attrs *attrs = attrs_of(call);
  PRT_REQUIRE(call, (uint32_t)attrs->multiplier <= 1U << 17 && (uint32_t)attrs->shift <= 31,
              "a multiplier up to 2^17 and a shift up to 31");
  return PACKRT_OK;
}

static inline int32_t place_on_curve(int32_t x, prt_s_curve_attrs gain) {
  const int64_t far = 1 << 20;
  int64_t place = ((int64_t)x * gain.multiplier + (1U << gain.shift >> 1)) >> gain.shift;
  return (int32_t)(place < -far ? -far : place > far ? far : place);
}

#define DEFINE_S_CURVE(name)                                                          \
  packrt_status packrt_prepare_##name(const packrt_call *call, packrt_needs *needs) { \
    return prepare_s_curve(call, needs);                                              \
  }                                                                                   \
  packrt_status packrt_op_##name(packrt_call *call) {                                 \
    const uint16_t *table = prt_data(call, TABLE);                                    \
    const prt_s_curve_attrs gain = *(const prt_s_curve_attrs *)attrs_of(call);        \
    PRT_MAP(call, int16_t, int16_t, prt_##name(table, place_on_curve(x, gain)));      \
    return PACKRT_OK;                                                                 \
  }

DEFINE_S_CURVE(logistic_s16)
DEFINE_S_CURVE(tanh_s16)

// ---- Two straight lines that meet at zero

packrt_status packrt_prepare_ramp_s16(const packrt_call *call, packrt_needs *needs) {
  PRT_SIGNATURE(types, PRT_INT16, PRT_ATTRS, PRT_INT16);
  PACKRT_TRY(prt_prepare_unary(call, needs, types));
  PRT_REQUIRE(call, PRT_HOLDS(call, 1, prt_ramp_attrs), "its attributes");
  const prt_ramp_attrs *attrs = attrs_of(call);
  PRT_REQUIRE(call, prt_valid_scales(&attrs->above, 1) && prt_valid_scales(&attrs->below, 1),
              "valid scales");
  PRT_REQUIRE(call, prt_is_s16(attrs->input_zero_point) && prt_is_s16(attrs->zero_point),
              "zero points within int16");
  return PACKRT_OK;
}

static inline int32_t ramp(const prt_ramp_attrs *attrs, int32_t steps) {
  int32_t above = prt_saturating_rescale(steps, attrs->above);
  int32_t below = prt_saturating_rescale(attrs->negates_input ? -steps : steps, attrs->below);
  int32_t result = steps >= 0 ? above : attrs->negates_result ? -below : below;
  return prt_finish_s8(result, (prt_range_s8){attrs->zero_point, INT16_MIN, INT16_MAX});
}

packrt_status packrt_op_ramp_s16(packrt_call *call) {
  const prt_ramp_attrs attrs = *(const prt_ramp_attrs *)attrs_of(call);
  PRT_MAP(call, int16_t, int16_t, ramp(&attrs, x - attrs.input_zero_point));
  return PACKRT_OK;
}

// ---- A scale times 2^20 / sqrt(x). At zero and below, the result is the largest.

packrt_status packrt_prepare_rsqrt_s16(const packrt_call *call, packrt_needs *needs) {
  PRT_SIGNATURE(types, PRT_INT16, PRT_ATTRS, PRT_INT16);
  PACKRT_TRY(prt_prepare_unary(call, needs, types));
  PRT_REQUIRE(call, PRT_HOLDS(call, 1, prt_scale) && prt_valid_scales(attrs_of(call), 1),
              "a valid scale");
  return PACKRT_OK;
}

packrt_status packrt_op_rsqrt_s16(packrt_call *call) {
  const prt_scale scale = *(const prt_scale *)attrs_of(call);
  PRT_MAP(call, int16_t, int16_t,
          x > 0 ? saturated(prt_saturating_rescale(prt_reciprocal_root(x), scale)) : INT16_MAX);
  return PACKRT_OK;
}
