// Average pooling of int8 values that stand for uint8 ones.
#include "pool.h"

packrt_status packrt_prepare_average_pool2d_s8_halves_up(const packrt_call *call,
                                                         packrt_needs *needs) {
  return prt_prepare_pool(call, needs, PRT_INT8);
}

packrt_status packrt_op_average_pool2d_s8_halves_up(packrt_call *call) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  prt_pool2d pool = prt_start_pool(call);
  prt_pool_s8_halves_up(&pool);
  return PACKRT_OK;
}
