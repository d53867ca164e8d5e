#include "args.h"
#include "pool.h"

packrt_status packrt_prepare_pool2d_s8(const packrt_call *call, packrt_needs *needs) {
  return prt_prepare_pool(call, needs, PRT_INT8);
}

packrt_status packrt_op_pool2d_s8(packrt_call *call) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  prt_pool2d pool = prt_start_pool(call);
  prt_best_pool(prt_pool_s8_loops)->run(&pool);
  return PACKRT_OK;
}
