#include "conv.h"
#include "packrt/ops.h"

packrt_status packrt_prepare_conv2d_s8(const packrt_call *call, packrt_needs *needs) {
  return prt_prepare_conv_kernel(call, needs, PRT_CONV_PLAIN, PRT_CONV_INT8, prt_conv_s8_loops);
}

packrt_status packrt_op_conv2d_s8(packrt_call *call) {
  return prt_run_conv_kernel(call, PRT_CONV_PLAIN, PRT_CONV_INT8, prt_conv_s8_loops);
}

packrt_status packrt_prepare_depthwise_conv2d_s8(const packrt_call *call, packrt_needs *needs) {
  return prt_prepare_conv_kernel(call, needs, PRT_CONV_DEPTHWISE, PRT_CONV_INT8,
                                 prt_depthwise_s8_loops);
}

packrt_status packrt_op_depthwise_conv2d_s8(packrt_call *call) {
  return prt_run_conv_kernel(call, PRT_CONV_DEPTHWISE, PRT_CONV_INT8, prt_depthwise_s8_loops);
}

packrt_status packrt_prepare_transpose_conv2d_s8(const packrt_call *call, packrt_needs *needs) {
  return prt_prepare_conv_kernel(call, needs, PRT_CONV_TRANSPOSED, PRT_CONV_INT8,
                                 prt_transposed_s8_loops);
}

packrt_status packrt_op_transpose_conv2d_s8(packrt_call *call) {
  return prt_run_conv_kernel(call, PRT_CONV_TRANSPOSED, PRT_CONV_INT8, prt_transposed_s8_loops);
}

packrt_status packrt_prepare_conv2d_s8_folded(const packrt_call *call, packrt_needs *needs) {
  return prt_prepare_conv_kernel(call, needs, PRT_CONV_PLAIN, PRT_CONV_INT8_FOLDED,
                                 prt_conv_s8_loops);
}

packrt_status packrt_op_conv2d_s8_folded(packrt_call *call) {
  return prt_run_conv_kernel(call, PRT_CONV_PLAIN, PRT_CONV_INT8_FOLDED, prt_conv_s8_loops);
}

packrt_status packrt_prepare_depthwise_conv2d_s8_folded(const packrt_call *call,
                                                        packrt_needs *needs) {
  return prt_prepare_conv_kernel(call, needs, PRT_CONV_DEPTHWISE, PRT_CONV_INT8_FOLDED,
                                 prt_depthwise_s8_loops);
}

packrt_status packrt_op_depthwise_conv2d_s8_folded(packrt_call *call) {
  return prt_run_conv_kernel(call, PRT_CONV_DEPTHWISE, PRT_CONV_INT8_FOLDED,
                             prt_depthwise_s8_loops);
}
