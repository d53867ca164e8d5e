// LSTMs of int8 or int16 values, with int8 weights and an int16 cell: (x, weights, recurrent
// weights, bias, the logistic function's table, hidden state, cell, attributes, y, new states).
// A gate's sum is int16 with 12 bits of fraction, and an open gate is 2^15.
#include "../loops/gates.h"
#include "../loops/mve/mve.h"
#include "../loops/row_sums.h"
#include "../loops/wide.h"
#include "recurrent.h"

enum { CURVE = PRT_GATE_BIAS + 1 };
enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CANDIDATE, GATES };
enum { STATES = 2, GATE_FRACTION_BITS = 12 };

// One step of one batch.
typedef struct step {
  const prt_lstm_integer_attrs *attrs;
  const uint16_t *curve;
  int32_t units;
  int32_t depth;
  const int8_t *input_weights;
  const int8_t *recurrent_weights;
  const void *bias;
  const void *x;
  void *hidden;
  int16_t *cell;
  int16_t *gates;  // GATES for each unit
  int32_t *sums;   // one for each unit
} step;

static inline int16_t saturated(int32_t value) {
  return (int16_t)prt_min(prt_max(value, INT16_MIN), INT16_MAX);
}

// From the gates' sums, updates the cell and leaves the hidden state in `sums`, as steps from its
// zero point.
static inline void apply_gates(const step *now) {
#if PRT_HAS_MVE
  prt_mve_apply_gates(now->attrs, now->curve, now->units, now->gates, now->cell, now->sums);
#else
  const prt_lstm_integer_attrs attrs = *now->attrs;
  const prt_scale by_gate = {.multiplier = 1 << 30, .shift = -14};
  const uint16_t *curve = now->curve;
  const ptrdiff_t units = now->units;
  int16_t *restrict gates = now->gates;
  int16_t *restrict cell = now->cell;
  int32_t *restrict sums = now->sums;
  for (ptrdiff_t i = 0; i < CANDIDATE * units; i++)
    gates[i] = prt_logistic_s16(curve, PRT_CURVE_GAIN * gates[i]);
  for (ptrdiff_t i = 0; i < units; i++)
    sums[i] = prt_tanh_s16(curve, PRT_CURVE_GAIN * gates[CANDIDATE * units + i]);
  for (ptrdiff_t i = 0; i < units; i++) {
    int32_t kept = saturated(prt_rescale(gates[FORGET_GATE * units + i] * cell[i], by_gate));
    int32_t added = saturated(prt_rescale(gates[INPUT_GATE * units + i] * sums[i], attrs.to_cell));
    cell[i] = (int16_t)prt_min(prt_max(kept + added, attrs.cell.low), attrs.cell.high);
  }
  const int32_t gain = PRT_CURVE_GAIN << prt_max(GATE_FRACTION_BITS - attrs.cell_fraction_bits, 0);
  const int32_t shift = prt_max(attrs.cell_fraction_bits - GATE_FRACTION_BITS, 0);
  for (ptrdiff_t i = 0; i < units; i++)
    sums[i] = prt_tanh_s16(curve, (cell[i] * gain + (1 << shift >> 1)) >> shift);
  for (ptrdiff_t i = 0; i < units; i++)
    sums[i] = prt_rescale(gates[OUTPUT_GATE * units + i] * sums[i], attrs.to_hidden);
#endif
}

static inline int32_t stored_hidden(int32_t steps, int32_t zero_point, int32_t most) {
  return prt_min(prt_max(steps, -most - 1 - zero_point), most - zero_point) + zero_point;
}

// ---- int8

// With a bias, it starts the gate from the input's sums. With none, it adds the recurrent ones.
static inline void add_to_gate(const int32_t *sums, const int32_t *bias, prt_scale scale,
                               int32_t units, int16_t *gate) {
#if PRT_HAS_MVE
  prt_mve_add_to_gate(sums, bias, scale, units, gate);
#else
  if (bias) {
    for (int32_t i = 0; i < units; i++)
      gate[i] = saturated(prt_rescale(prt_wrapping_add(sums[i], bias[i]), scale));
  } else {
    for (int32_t i = 0; i < units; i++)
      gate[i] = saturated(gate[i] + saturated(prt_rescale(sums[i], scale)));
  }
#endif
}

static inline void sum_gate_s8(const step *now, ptrdiff_t gate) {
  const prt_lstm_integer_attrs *attrs = now->attrs;
  const int32_t units = now->units;
  const ptrdiff_t first = gate * units;
  const int32_t *bias = (const int32_t *)now->bias + first;
  int16_t *gates = now->gates + first;
  int32_t *sums = now->sums;
  prt_sum_rows(&(prt_row_sums){now->x, attrs->input_zero_point,
                               now->input_weights + first * now->depth, units, now->depth, sums});
  add_to_gate(sums, bias, attrs->input_scales[gate], units, gates);
  prt_sum_rows(&(prt_row_sums){now->hidden, attrs->hidden_zero_point,
                               now->recurrent_weights + first * units, units, units, sums});
  add_to_gate(sums, NULL, attrs->recurrent_scales[gate], units, gates);
}

static void advance_s8(const step *now) {
  for (ptrdiff_t gate = 0; gate < GATES; gate++) sum_gate_s8(now, gate);
  apply_gates(now);
  int8_t *restrict hidden = now->hidden;
  const int32_t *sums = now->sums;
  const int32_t zero_point = now->attrs->hidden_zero_point;
  for (int32_t i = 0, units = now->units; i < units; i++)
    hidden[i] = (int8_t)stored_hidden(sums[i], zero_point, INT8_MAX);
}
PRT_DEFINE_WIDE(advance_s8, (const step *now), (now))

// ---- int16

static inline int64_t sum_row_s16(const int16_t *vector, int32_t zero_point, const int8_t *weights,
                                  int32_t depth) {
  enum { MOST_IN_32_BITS = 256 };
  int64_t total = 0;
  for (int32_t done = 0, count; done < depth; done += count) {
    count = prt_min(depth - done, MOST_IN_32_BITS);
    int32_t sum = 0;
    for (int32_t i = done; i < done + count; i++) sum += vector[i] * weights[i];
    total += sum;
  }
  for (int32_t i = 0; zero_point && i < depth; i++) total -= (int64_t)zero_point * weights[i];
  return total;
}

// With a multiplier of 16 bits, and one rounding. The product wraps beyond 2^63.
static inline int16_t rescaled_s16(uint64_t sum, prt_scale scale) {
  const uint64_t multiplier = (uint64_t)prt_min(((scale.multiplier >> 15) + 1) >> 1, INT16_MAX);
  const int32_t shift = 15 - scale.shift;
  return saturated((int32_t)((int64_t)(sum * multiplier + ((uint64_t)1 << shift >> 1)) >> shift));
}

static void advance_s16(const step *now) {
  const prt_lstm_integer_attrs *attrs = now->attrs;
  const int64_t *bias = now->bias;
  const int32_t units = now->units;
  for (ptrdiff_t gate = 0, row = 0; gate < GATES; gate++) {
    for (; row < (gate + 1) * units; row++) {
      const int64_t input = sum_row_s16(now->x, attrs->input_zero_point,
                                        now->input_weights + row * now->depth, now->depth);
      const int64_t recurrent = sum_row_s16(now->hidden, attrs->hidden_zero_point,
                                            now->recurrent_weights + row * units, units);
      now->gates[row] =
          saturated(rescaled_s16((uint64_t)input + (uint64_t)bias[row], attrs->input_scales[gate]) +
                    rescaled_s16((uint64_t)recurrent, attrs->recurrent_scales[gate]));
    }
  }
  apply_gates(now);
  int16_t *hidden = now->hidden;
  for (int32_t i = 0; i < units; i++)
    hidden[i] = (int16_t)stored_hidden(now->sums[i], attrs->hidden_zero_point, INT16_MAX);
}
PRT_DEFINE_WIDE(advance_s16, (const step *now), (now))

// ---- The kernels

static size_t scratch_bytes(int32_t units) {
  return (size_t)units * (sizeof(int32_t) + GATES * sizeof(int16_t));
}

static bool is_within(int32_t value, int32_t most) { return value >= -most - 1 && value <= most; }

// `most` is the largest value of x's type.
static packrt_status prepare(const packrt_call *call, packrt_needs *needs, const prt_types *types,
                             int32_t most) {
  PACKRT_TRY(
      prt_prepare_recurrence(call, needs, types, GATES, STATES, sizeof(prt_lstm_integer_attrs)));
  const prt_recurrence layer = prt_read_recurrence(call, STATES);
  const prt_lstm_integer_attrs *attrs = layer.attrs;
  PRT_REQUIRE(call, prt_elements(call, CURVE) == PRT_CURVE_POINTS, "a table of 256 values");
  PRT_REQUIRE(call,
              is_within(attrs->input_zero_point, most) &&
                  is_within(attrs->hidden_zero_point, most) &&
                  is_within(attrs->cell.low, INT16_MAX) && is_within(attrs->cell.high, INT16_MAX),
              "zero points and bounds within their types");
  PRT_REQUIRE(call,
              prt_valid_scales(attrs->input_scales, GATES) &&
                  prt_valid_scales(attrs->recurrent_scales, GATES) &&
                  prt_valid_scales(&attrs->to_cell, 1) && prt_valid_scales(&attrs->to_hidden, 1) &&
                  (uint32_t)attrs->cell_fraction_bits <= 30,
              "valid scales");
  needs->scratch_bytes = scratch_bytes(layer.units);
  return PACKRT_OK;
}

static packrt_status run(packrt_call *call, void (*advance)(const step *now),
                         ptrdiff_t value_bytes) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  const prt_recurrence layer = prt_read_recurrence(call, STATES);
  const uint8_t *x = prt_data(call, PRT_SEQUENCE);
  const ptrdiff_t hidden_bytes = layer.units * value_bytes;
  int32_t *sums = packrt_scratch_alloc(call, scratch_bytes(layer.units));
  if (!sums) return PACKRT_NO_MEMORY;
  prt_carry_states(call, STATES);
  step now = {.attrs = layer.attrs,
              .curve = prt_data(call, CURVE),
              .units = layer.units,
              .depth = layer.depth,
              .input_weights = prt_data(call, PRT_INPUT_WEIGHTS),
              .recurrent_weights = prt_data(call, PRT_RECURRENT_WEIGHTS),
              .bias = prt_data(call, PRT_GATE_BIAS),
              .gates = (int16_t *)(sums + layer.units),
              .sums = sums};
  for (int32_t batch = 0; batch < layer.batches; batch++) {
    now.hidden = (uint8_t *)layer.states[0] + batch * hidden_bytes;
    now.cell = (int16_t *)layer.states[1] + (ptrdiff_t)batch * layer.units;
    for (int32_t done = 0; done < layer.steps; done++) {
      const ptrdiff_t row = prt_row_of_step(&layer, done, batch);
      now.x = x + row * layer.depth * value_bytes;
      advance(&now);
      memcpy((uint8_t *)layer.y + row * hidden_bytes, now.hidden, (size_t)hidden_bytes);
    }
  }
  packrt_scratch_free(call, sums);
  return PACKRT_OK;
}

packrt_status packrt_prepare_lstm_s8(const packrt_call *call, packrt_needs *needs) {
  PRT_SIGNATURE(types, PRT_INT8, PRT_INT8, PRT_INT8, PRT_INT32, PRT_INT16, PRT_INT8, PRT_INT16,
                PRT_ATTRS, PRT_INT8, PRT_INT8, PRT_INT16);
  return prepare(call, needs, types, INT8_MAX);
}

packrt_status packrt_prepare_lstm_s16(const packrt_call *call, packrt_needs *needs) {
  PRT_SIGNATURE(types, PRT_INT16, PRT_INT8, PRT_INT8, PRT_INT64, PRT_INT16, PRT_INT16, PRT_INT16,
                PRT_ATTRS, PRT_INT16, PRT_INT16, PRT_INT16);
  PACKRT_TRY(prepare(call, needs, types, INT16_MAX));
  const prt_lstm_integer_attrs *attrs = prt_read_recurrence(call, STATES).attrs;
  for (int32_t gate = 0; gate < GATES; gate++) {
    PRT_REQUIRE(call,
                attrs->input_scales[gate].shift <= 15 && attrs->recurrent_scales[gate].shift <= 15,
                "factors below 2^15");
  }
  return PACKRT_OK;
}

packrt_status packrt_op_lstm_s8(packrt_call *call) { return run(call, wide_advance_s8, 1); }
packrt_status packrt_op_lstm_s16(packrt_call *call) { return run(call, wide_advance_s16, 2); }
