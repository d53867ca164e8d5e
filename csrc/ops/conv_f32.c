#include "conv.h"
#include "packrt/ops.h"

packrt_status packrt_prepare_conv2d_f32(const packrt_call *call, packrt_needs *needs) {
  return prt_prepare_conv_kernel(call, needs, PRT_CONV_PLAIN, PRT_CONV_FLOAT, prt_conv_f32_loops);
}

packrt_status packrt_op_conv2d_f32(packrt_call *call) {
  return prt_run_conv_kernel(call, PRT_CONV_PLAIN, PRT_CONV_FLOAT, prt_conv_f32_loops);
}

packrt_status packrt_prepare_depthwise_conv2d_f32(const packrt_call *call, packrt_needs *needs) {
  return prt_prepare_conv_kernel(call, needs, PRT_CONV_DEPTHWISE, PRT_CONV_FLOAT,
                                 prt_depthwise_f32_loops);
}

packrt_status packrt_op_depthwise_conv2d_f32(packrt_call *call) {
  return prt_run_conv_kernel(call, PRT_CONV_DEPTHWISE, PRT_CONV_FLOAT, prt_depthwise_f32_loops);
}

packrt_status packrt_prepare_transpose_conv2d_f32(const packrt_call *call, packrt_needs *needs) {
  return prt_prepare_conv_kernel(call, needs, PRT_CONV_TRANSPOSED, PRT_CONV_FLOAT,
                                 prt_conv_f32_loops);
}

packrt_status packrt_op_transpose_conv2d_f32(packrt_call *call) {
  return prt_run_conv_kernel(call, PRT_CONV_TRANSPOSED, PRT_CONV_FLOAT, prt_conv_f32_loops);
}
