#include "svdf.h"

prt_svdf prt_read_svdf(const packrt_call *call) {
  return (prt_svdf){.batches = prt_dim(call, PRT_SVDF_INPUT, 0),
                    .depth = prt_dim(call, PRT_SVDF_INPUT, 1),
                    .filters = prt_dim(call, PRT_SVDF_TIME_WEIGHTS, 0),
                    .memory = prt_dim(call, PRT_SVDF_TIME_WEIGHTS, 1),
                    .units = prt_elements(call, PRT_SVDF_BIAS)};
}

packrt_status prt_prepare_svdf(const packrt_call *call, packrt_needs *needs,
                               const prt_types *types) {
  enum { MOST_FILTERS = 1 << 24 };
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE_OUTPUTS(call, 2);
  PRT_REQUIRE(
      call,
      prt_arg(call, PRT_SVDF_INPUT)->rank == 2 && prt_arg(call, PRT_SVDF_TIME_WEIGHTS)->rank == 2,
      "an input and time weights of rank 2");
  const prt_svdf size = prt_read_svdf(call);
  const int32_t remembered = prt_elements(call, PRT_SVDF_STATE);
  PRT_REQUIRE(call,
              size.memory && size.units && size.filters && size.filters <= MOST_FILTERS &&
                  size.filters % size.units == 0,
              "a memory, and as many filters for each unit");
  PRT_REQUIRE(
      call,
      prt_is_product(prt_elements(call, PRT_SVDF_FEATURE_WEIGHTS), 1, size.filters, size.depth) &&
          prt_is_product(remembered, size.batches, size.filters, size.memory) &&
          prt_elements(call, prt_svdf_new_state(call)) == remembered &&
          prt_is_product(prt_elements(call, prt_svdf_output(call)), 1, size.batches, size.units),
      "weights, states and an output that fit each other");
  needs->in_place[1] = 1 + PRT_SVDF_STATE;
  needs->scratch_bytes = 4 * (size_t)size.filters;
  return PACKRT_OK;
}

void prt_age_svdf_state(const packrt_call *call) {
  const size_t bytes = prt_arg(call, PRT_SVDF_STATE)->dtype.bits / 8U;
  memmove(prt_data(call, prt_svdf_new_state(call)),
          (uint8_t *)prt_data(call, PRT_SVDF_STATE) + bytes,
          (size_t)(prt_elements(call, PRT_SVDF_STATE) - 1) * bytes);
}
