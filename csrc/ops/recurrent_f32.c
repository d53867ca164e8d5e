// LSTM, GRU and plain recurrent layers of floats. recurrent.h gives their arguments.
#include "../loops/gates.h"
#include "../loops/tables.h"
#include "../loops/wide.h"
#include "recurrent.h"

// An LSTM's peepholes, or a GRU's recurrent bias. It may be absent.
enum { EXTRA = PRT_GATE_BIAS + 1 };

// One step of one batch.
typedef struct step {
  const prt_recurrent_f32_attrs *attrs;
  int32_t units;
  const float *weights;  // the recurrent ones
  const float *extra;
  const float *from_input;  // the input's part of each gate, with the bias
  float *gates;
  float *hidden;
  float *cell;
} step;

typedef struct cell_kind {
  int32_t gates;
  int32_t states;
  packrt_status (*advance)(packrt_call *call, const step *now);
} cell_kind;

// ---- The parts of a step

static void logistics(float *values, int32_t count) {
  for (int32_t i = 0; i < count; i++) values[i] = prt_logistic(values[i]);
}
PRT_DEFINE_WIDE(logistics, (float *values, int32_t count), (values, count))

static void tangents(float *values, int32_t count) {
  for (int32_t i = 0; i < count; i++) values[i] = prt_tanh(values[i]);
}
PRT_DEFINE_WIDE(tangents, (float *values, int32_t count), (values, count))

static void limit(float *values, int32_t count, float most) {
  if (!(most > 0)) return;
  for (int32_t i = 0; i < count; i++)
    values[i] = prt_finish_f32(values[i], (prt_range_f32){-most, most});
}

static void add_products(float *restrict sums, const float *a, const float *b, int32_t count) {
  for (int32_t i = 0; i < count; i++) sums[i] += a[i] * b[i];
}

// Sets `count` gates, from `first` on, to their recurrent weights times `vector`, plus their bias.
static packrt_status multiply(packrt_call *call, const step *now, int32_t first, int32_t count,
                              const float *vector, const float *bias) {
  const ptrdiff_t row = (ptrdiff_t)first * now->units;
  const prt_conv product =
      prt_dense_f32(vector, 1, now->units, now->weights + row * now->units,
                    bias ? bias + row : NULL, count * now->units, now->gates + row);
  return prt_conv_run(call, prt_conv_f32_loops, &product);
}

static void open_gates(const step *now, float *gates, int32_t count) {
  limit(gates, count * now->units, now->attrs->clip);
  wide_logistics(gates, count * now->units);
}

static void squash(const step *now, float *candidate) {
  limit(candidate, now->units, now->attrs->clip);
  wide_tangents(candidate, now->units);
}

// ---- The steps

static packrt_status advance_lstm(packrt_call *call, const step *now) {
  const int32_t units = now->units;
  const float *peepholes = now->extra;
  float *input = now->gates;
  float *output = input + units;
  float *forget = output + units;
  float *candidate = forget + units;
  float *restrict cell = now->cell;
  PACKRT_TRY(multiply(call, now, 0, 4, now->hidden, now->from_input));
  if (peepholes) {
    add_products(input, peepholes, cell, units);
    add_products(forget, peepholes + 2 * (ptrdiff_t)units, cell, units);
    open_gates(now, input, 1);
    open_gates(now, forget, 1);
  } else {
    open_gates(now, input, 3);
  }
  squash(now, candidate);
  for (int32_t i = 0; i < units; i++) cell[i] = forget[i] * cell[i] + input[i] * candidate[i];
  limit(cell, units, now->attrs->cell_clip);
  if (peepholes) {
    add_products(output, peepholes + units, cell, units);
    open_gates(now, output, 1);
  }
  float *restrict hidden = now->hidden;
  memcpy(hidden, cell, (size_t)units * sizeof(float));
  wide_tangents(hidden, units);
  for (int32_t i = 0; i < units; i++) hidden[i] *= output[i];
  return PACKRT_OK;
}

static packrt_status advance_gru(packrt_call *call, const step *now) {
  const int32_t units = now->units;
  const float *candidate_from_input = now->from_input + 2 * (ptrdiff_t)units;
  float *update = now->gates;
  float *reset = update + units;
  float *candidate = reset + units;
  float *hidden = now->hidden;
  PACKRT_TRY(multiply(call, now, 0, now->attrs->linear_before_reset ? 3 : 2, hidden, now->extra));
  for (int32_t i = 0; i < 2 * units; i++) update[i] += now->from_input[i];
  open_gates(now, update, 2);
  if (now->attrs->linear_before_reset) {
    for (int32_t i = 0; i < units; i++) candidate[i] *= reset[i];
  } else {
    for (int32_t i = 0; i < units; i++) reset[i] *= hidden[i];
    PACKRT_TRY(multiply(call, now, 2, 1, reset, now->extra));
  }
  for (int32_t i = 0; i < units; i++) candidate[i] += candidate_from_input[i];
  squash(now, candidate);
  for (int32_t i = 0; i < units; i++)
    hidden[i] = (1 - update[i]) * candidate[i] + update[i] * hidden[i];
  return PACKRT_OK;
}

static packrt_status advance_rnn(packrt_call *call, const step *now) {
  const int32_t units = now->units;
  float *sums = now->gates;
  PACKRT_TRY(multiply(call, now, 0, 1, now->hidden, now->from_input));
  if (now->attrs->activation == PRT_RNN_TANH) {
    squash(now, sums);
  } else if (now->attrs->activation == PRT_RNN_LOGISTIC) {
    open_gates(now, sums, 1);
  } else {
    limit(sums, units, now->attrs->clip);
    for (int32_t i = 0; i < units; i++) sums[i] = sums[i] < 0 ? 0 : sums[i];
  }
  memcpy(now->hidden, sums, (size_t)units * sizeof(float));
  return PACKRT_OK;
}

// ---- Sequences

// The input's part of the gates, for `rows` rows of x.
static prt_conv input_product(const packrt_call *call, const float *x, int32_t rows,
                              float *output) {
  return prt_dense_f32(x, rows, prt_dim(call, PRT_SEQUENCE, 2), prt_data(call, PRT_INPUT_WEIGHTS),
                       prt_data(call, PRT_GATE_BIAS), prt_elements(call, PRT_GATE_BIAS), output);
}

// Where weights can be packed, as on a host, all steps' inputs are multiplied at once, which is
// quicker but takes memory from the heap. Elsewhere each step multiplies its own.
static packrt_status prepare(const packrt_call *call, packrt_needs *needs, const prt_types *types,
                             const cell_kind *kind) {
  enum { MOST_VALUES_AT_ONCE = 1 << 22 };
  PACKRT_TRY(prt_prepare_recurrence(call, needs, types, kind->gates, kind->states,
                                    sizeof(prt_recurrent_f32_attrs)));
  const prt_recurrence layer = prt_read_recurrence(call, kind->states);
  const int32_t width = kind->gates * layer.units;
  const int32_t rows = layer.steps * layer.batches;
  needs->scratch_bytes = 2 * (size_t)width * sizeof(float);
  if (PRT_HAS_TILINGS && layer.depth && rows > 1 && rows <= MOST_VALUES_AT_ONCE / width) {
    const prt_conv product = input_product(call, NULL, rows, NULL);
    prt_conv_prepare(call, prt_conv_f32_loops, &product, product.weights && product.bias, needs);
  }
  return PACKRT_OK;
}

static packrt_status run(packrt_call *call, const cell_kind *kind) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  const prt_recurrence layer = prt_read_recurrence(call, kind->states);
  const float *x = prt_data(call, PRT_SEQUENCE);
  const ptrdiff_t units = layer.units;
  const ptrdiff_t width = kind->gates * units;
  const bool at_once = PRT_HAS_TILINGS && call->state;
  const ptrdiff_t rows = at_once ? layer.steps * layer.batches : 1;
  float *gates = packrt_scratch_alloc(call, (size_t)((1 + rows) * width) * sizeof(float));
  if (!gates) return PACKRT_NO_MEMORY;
  float *from_input = gates + width;
  if (PRT_HAS_TILINGS && at_once) PACKRT_TRY(prt_tiled_run(call, call->state, x, from_input));
  prt_carry_states(call, kind->states);
  step now = {.attrs = layer.attrs,
              .units = layer.units,
              .weights = prt_data(call, PRT_RECURRENT_WEIGHTS),
              .extra = kind->gates > 1 ? prt_optional_data(call, EXTRA) : NULL,
              .gates = gates};
  for (int32_t batch = 0; batch < layer.batches; batch++) {
    now.hidden = (float *)layer.states[0] + batch * units;
    now.cell = (float *)layer.states[1] + batch * units;
    for (int32_t done = 0; done < layer.steps; done++) {
      const ptrdiff_t row = prt_row_of_step(&layer, done, batch);
      if (!at_once) {
        const prt_conv product = input_product(call, x + row * layer.depth, 1, from_input);
        PACKRT_TRY(prt_conv_run(call, prt_conv_f32_loops, &product));
      }
      now.from_input = at_once ? from_input + row * width : from_input;
      PACKRT_TRY(kind->advance(call, &now));
      memcpy((float *)layer.y + row * units, now.hidden, (size_t)units * sizeof(float));
    }
  }
  packrt_scratch_free(call, gates);
  return PACKRT_OK;
}

// ---- The kernels

static const cell_kind lstm = {.gates = 4, .states = 2, .advance = advance_lstm};
static const cell_kind gru = {.gates = 3, .states = 1, .advance = advance_gru};
static const cell_kind rnn = {.gates = 1, .states = 1, .advance = advance_rnn};

#define SEQUENCE_AND_WEIGHTS PRT_FLOAT32, PRT_FLOAT32, PRT_FLOAT32, PRT_FLOAT32

static bool extra_fits(const packrt_call *call) {
  const int32_t count = prt_elements(call, EXTRA);
  return !count || count == 3 * prt_dim(call, PRT_RECURRENT_WEIGHTS, 1);
}

packrt_status packrt_prepare_lstm_f32(const packrt_call *call, packrt_needs *needs) {
  PRT_SIGNATURE(types, SEQUENCE_AND_WEIGHTS, PRT_FLOAT32, PRT_FLOAT32, PRT_FLOAT32, PRT_ATTRS,
                PRT_FLOAT32, PRT_FLOAT32, PRT_FLOAT32);
  PACKRT_TRY(prepare(call, needs, types, &lstm));
  PRT_REQUIRE(call, extra_fits(call), "three peepholes for each unit, or none");
  return PACKRT_OK;
}

packrt_status packrt_prepare_gru_f32(const packrt_call *call, packrt_needs *needs) {
  PRT_SIGNATURE(types, SEQUENCE_AND_WEIGHTS, PRT_FLOAT32, PRT_FLOAT32, PRT_ATTRS, PRT_FLOAT32,
                PRT_FLOAT32);
  PACKRT_TRY(prepare(call, needs, types, &gru));
  PRT_REQUIRE(call, extra_fits(call), "a recurrent bias for each gate of each unit, or none");
  return PACKRT_OK;
}

packrt_status packrt_prepare_rnn_f32(const packrt_call *call, packrt_needs *needs) {
  PRT_SIGNATURE(types, SEQUENCE_AND_WEIGHTS, PRT_FLOAT32, PRT_ATTRS, PRT_FLOAT32, PRT_FLOAT32);
  PACKRT_TRY(prepare(call, needs, types, &rnn));
  const prt_recurrent_f32_attrs *attrs = prt_read_recurrence(call, rnn.states).attrs;
  PRT_REQUIRE(call, (uint32_t)attrs->activation <= PRT_RNN_RELU, "an activation that it has");
  return PACKRT_OK;
}

packrt_status packrt_op_lstm_f32(packrt_call *call) { return run(call, &lstm); }
packrt_status packrt_op_gru_f32(packrt_call *call) { return run(call, &gru); }
packrt_status packrt_op_rnn_f32(packrt_call *call) { return run(call, &rnn); }
