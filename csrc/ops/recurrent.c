#include "recurrent.h"

// So that no kernel's scratch overflows 32 bits.
enum { MOST_UNITS = 1 << 20 };

static int32_t attrs_index(const packrt_call *call, int32_t states) {
  return call->count - states - 2;
}

prt_recurrence prt_read_recurrence(const packrt_call *call, int32_t states) {
  const int32_t attrs = attrs_index(call, states);
  const prt_sequence_order *order = prt_data(call, attrs);
  return (prt_recurrence){
      .order = *order,
      .steps = prt_dim(call, PRT_SEQUENCE, order->time_major ? 0 : 1),
      .batches = prt_dim(call, PRT_SEQUENCE, order->time_major ? 1 : 0),
      .depth = prt_dim(call, PRT_SEQUENCE, 2),
      .units = prt_dim(call, PRT_RECURRENT_WEIGHTS, 1),
      .attrs = order,
      .y = prt_data(call, attrs + 1),
      .states = {prt_data(call, attrs + 2), prt_data(call, call->count - 1)},
  };
}

packrt_status prt_prepare_recurrence(const packrt_call *call, packrt_needs *needs,
                                     const prt_types *types, int32_t gates, int32_t states,
                                     size_t attrs_bytes) {
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE_OUTPUTS(call, 1 + states);
  const int32_t attrs = attrs_index(call, states);
  PRT_REQUIRE(call, (size_t)prt_elements(call, attrs) == attrs_bytes / 4, "its attributes");
  PRT_REQUIRE(
      call,
      prt_arg(call, PRT_SEQUENCE)->rank == 3 && prt_arg(call, PRT_RECURRENT_WEIGHTS)->rank == 2,
      "a sequence of rank 3, and recurrent weights of rank 2");
  const prt_recurrence layer = prt_read_recurrence(call, states);
  const int32_t units = layer.units;
  PRT_REQUIRE(call, units > 0 && units <= MOST_UNITS, "from 1 to 2^20 units");
  PRT_REQUIRE(call,
              prt_is_product(prt_elements(call, PRT_INPUT_WEIGHTS), gates, units, layer.depth) &&
                  prt_dim(call, PRT_RECURRENT_WEIGHTS, 0) == gates * units &&
                  prt_elements(call, PRT_GATE_BIAS) == gates * units,
              "weights and a bias for each gate of each unit");
  PRT_REQUIRE(call,
              prt_is_product(prt_elements(call, attrs + 1), layer.steps, layer.batches, units),
              "an output for each step");
  for (int32_t state = 0; state < states; state++) {
    const int32_t count = prt_elements(call, attrs - states + state);
    PRT_REQUIRE(call,
                prt_is_product(count, 1, layer.batches, units) &&
                    prt_elements(call, attrs + 2 + state) == count,
                "states with a value for each unit of each batch");
    needs->in_place[1 + state] = (uint8_t)(1 + attrs - states + state);
  }
  return PACKRT_OK;
}

void prt_carry_states(const packrt_call *call, int32_t states) {
  const int32_t attrs = attrs_index(call, states);
  for (int32_t state = 0; state < states; state++) {
    const int32_t old = attrs - states + state;
    memmove(prt_data(call, attrs + 2 + state), prt_data(call, old),
            (size_t)prt_elements(call, old) * (prt_arg(call, old)->dtype.bits / 8U));
  }
}
