// Pooling of int16.
#include "checks_s16.h"
#include "pool.h"

packrt_status packrt_prepare_pool2d_s16(const packrt_call *call, packrt_needs *needs) {
  PACKRT_TRY(prt_prepare_pool(call, needs, PRT_INT16));
  const prt_range_s8 bounds = prt_read_pool(call).range;
  PRT_REQUIRE(call, prt_are_s16_bounds(bounds.low, bounds.high), "bounds within int16");
  return PACKRT_OK;
}

packrt_status packrt_op_pool2d_s16(packrt_call *call) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  prt_pool2d pool = prt_start_pool(call);
  prt_pool_s16_reference(&pool);
  return PACKRT_OK;
}
