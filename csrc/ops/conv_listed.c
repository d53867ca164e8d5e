#include "conv.h"

packrt_status prt_prepare_listed_conv(const packrt_call *call, packrt_needs *needs) {
  const prt_listed_conv *listed = call->function->context;
  return prt_prepare_conv_kernel(call, needs, listed->kind, listed->format, listed->loops);
}

packrt_status prt_run_listed_conv(packrt_call *call) {
  const prt_listed_conv *listed = call->function->context;
  return prt_run_conv_kernel(call, listed->kind, listed->format, listed->loops);
}
