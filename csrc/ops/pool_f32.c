#include "args.h"
#include "pool.h"

packrt_status packrt_prepare_pool2d_f32(const packrt_call *call, packrt_needs *needs) {
  return prt_prepare_pool(call, needs, PRT_FLOAT32);
}

packrt_status packrt_op_pool2d_f32(packrt_call *call) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  prt_pool2d pool = prt_start_pool(call);
  prt_best_pool(prt_pool_f32_loops)->run(&pool);
  return PACKRT_OK;
}
