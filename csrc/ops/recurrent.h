// What the recurrent kernels share. Their arguments are (x, weights, recurrent weights, bias, ...,
// the states, attributes, y, the new states). The first state is the hidden one, which y gathers.
// A new state may be the old one's memory.
#ifndef PRT_RECURRENT_H
#define PRT_RECURRENT_H

#include "args.h"

enum { PRT_SEQUENCE, PRT_INPUT_WEIGHTS, PRT_RECURRENT_WEIGHTS, PRT_GATE_BIAS };

typedef struct prt_recurrence {
  prt_sequence_order order;
  int32_t steps;
  int32_t batches;
  int32_t depth;  // of a row of x
  int32_t units;
  const void *attrs;
  void *y;
  void *states[2];  // the new ones
} prt_recurrence;

// Checks the types and the shapes. The weights have `gates` rows for each unit, and the attributes
// start with a prt_sequence_order.
packrt_status prt_prepare_recurrence(const packrt_call *call, packrt_needs *needs,
                                     const prt_types *types, int32_t gates, int32_t states,
                                     size_t attrs_bytes);

prt_recurrence prt_read_recurrence(const packrt_call *call, int32_t states);

// Gives the new states the old ones' values, so that each step can work in place.
void prt_carry_states(const packrt_call *call, int32_t states);

// The row of x and of y that belongs to a step, counted in the order in which they are computed.
static inline ptrdiff_t prt_row_of_step(const prt_recurrence *layer, int32_t step, int32_t batch) {
  int32_t time = layer->order.reverse ? layer->steps - 1 - step : step;
  return layer->order.time_major ? time * layer->batches + batch : batch * layer->steps + time;
}

// A dense layer of floats, for the loops of convolutions.
static inline prt_conv prt_dense_f32(const float *input, int32_t rows, int32_t depth,
                                     const float *weights, const float *bias, int32_t channels,
                                     float *output) {
  return (prt_conv){.batches = 1,
                    .y = {1, 1, 1, 1, 1, 0},
                    .x = {rows, rows, 1, 1, 1, 0},
                    .input_channels = depth,
                    .output_channels = channels,
                    .groups = 1,
                    .input = input,
                    .weights = weights,
                    .bias = bias,
                    .output = output,
                    .bounds = {-__builtin_inff(), __builtin_inff()}};
}

// NULL for an absent argument.
static inline const void *prt_optional_data(const packrt_call *call, int32_t index) {
  return prt_elements(call, index) ? prt_data(call, index) : NULL;
}

#endif
