// The time weights and the state are both int16, or both int8.
#include "../loops/row_sums.h"
#include "../loops/wide.h"
#include "svdf.h"

packrt_status packrt_prepare_svdf_s8(const packrt_call *call, packrt_needs *needs) {
  enum { HISTORY = PRT_INT8 | PRT_INT16 };
  PRT_SIGNATURE(types, PRT_INT8, PRT_INT8, HISTORY, PRT_INT32, HISTORY, PRT_ATTRS, PRT_INT8,
                HISTORY);
  PACKRT_TRY(prt_prepare_svdf(call, needs, types));
  const prt_types history = prt_type_of(prt_arg(call, PRT_SVDF_TIME_WEIGHTS));
  PACKRT_TRY(prt_check_tensor(call, PRT_SVDF_STATE, history));
  PACKRT_TRY(prt_check_tensor(call, prt_svdf_new_state(call), history));
  const prt_svdf_s8_attrs *attrs = prt_data(call, PRT_SVDF_ATTRS);
  PRT_REQUIRE(call,
              PRT_HOLDS(call, PRT_SVDF_ATTRS, prt_svdf_s8_attrs) &&
                  prt_is_s8(attrs->input_zero_point) && prt_valid_range(&attrs->range) &&
                  attrs->state_zero_point >= INT16_MIN && attrs->state_zero_point <= INT16_MAX &&
                  prt_valid_scales(&attrs->to_state, 1) && prt_valid_scales(&attrs->to_output, 1),
              "valid attributes");
  return PACKRT_OK;
}

// Defines a function that turns one batch's sums of features into its sums of units, in place, and
// remembers the features. As in TFLite Micro, the zero point is added after saturating, and wraps.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define DEFINE_FILTERS(name, type, most)                                                    \
  static inline void name(const packrt_call *call, prt_svdf size, ptrdiff_t batch,          \
                          int32_t *restrict sums) {                                         \
    const prt_svdf_s8_attrs attrs = *(prt_svdf_s8_attrs *)prt_data(call, PRT_SVDF_ATTRS);   \
    const type *weights = prt_data(call, PRT_SVDF_TIME_WEIGHTS);                            \
    type *state = prt_data(call, prt_svdf_new_state(call));                                 \
    state += batch * size.filters * size.memory;                                            \
    for (int32_t i = 0; i < size.filters; i++)                                              \
      sums[i] = prt_min(prt_max(prt_rescale(sums[i], attrs.to_state), -most - 1), most);    \
    for (int32_t i = 0; i < size.filters; i++)                                              \
      state[(i + 1) * size.memory - 1] = (type)(sums[i] + attrs.state_zero_point);          \
    const int32_t length = size.filters / size.units * size.memory;                         \
    for (int32_t unit = 0; unit < size.units; unit++, weights += length, state += length) { \
      uint32_t sum = 0;                                                                     \
      for (int32_t i = 0; i < length; i++) sum += (uint32_t)(weights[i] * state[i]);        \
      for (int32_t i = 0; attrs.state_zero_point && i < length; i++)                        \
        sum -= (uint32_t)(weights[i] * attrs.state_zero_point);                             \
      sums[unit] = (int32_t)sum;                                                            \
    }                                                                                       \
  }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_FILTERS(filter_s8, int8_t, INT8_MAX)
DEFINE_FILTERS(filter_s16, int16_t, INT16_MAX)

static void run_batches(const packrt_call *call, int32_t *sums) {
  const prt_svdf size = prt_read_svdf(call);
  const prt_svdf_s8_attrs attrs = *(const prt_svdf_s8_attrs *)prt_data(call, PRT_SVDF_ATTRS);
  const int8_t *x = prt_data(call, PRT_SVDF_INPUT);
  const int32_t *bias = prt_data(call, PRT_SVDF_BIAS);
  int8_t *restrict y = prt_data(call, prt_svdf_output(call));
  for (int32_t batch = 0; batch < size.batches; batch++, x += size.depth, y += size.units) {
    prt_sum_rows(&(prt_row_sums){x, attrs.input_zero_point,
                                 prt_data(call, PRT_SVDF_FEATURE_WEIGHTS), size.filters, size.depth,
                                 sums});
    if (prt_arg(call, PRT_SVDF_STATE)->dtype.bits == 16) {
      filter_s16(call, size, batch, sums);
    } else {
      filter_s8(call, size, batch, sums);
    }
    for (int32_t unit = 0; unit < size.units; unit++) {
      const int32_t total = prt_wrapping_add(sums[unit], bias[unit]);
      y[unit] = (int8_t)prt_finish_s8(prt_rescale(total, attrs.to_output), attrs.range);
    }
  }
}
PRT_DEFINE_WIDE(run_batches, (const packrt_call *call, int32_t *sums), (call, sums))

packrt_status packrt_op_svdf_s8(packrt_call *call) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  int32_t *sums = packrt_scratch_alloc(call, (size_t)prt_read_svdf(call).filters * sizeof(int32_t));
  if (!sums) return PACKRT_NO_MEMORY;
  prt_age_svdf_state(call);
  wide_run_batches(call, sums);
  packrt_scratch_free(call, sums);
  return PACKRT_OK;
}
