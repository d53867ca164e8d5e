// What convolutions share. Each type has its own file of kernels, so that an export holds only the
// loops of the types that it uses.
#ifndef PRT_CONV_H
#define PRT_CONV_H

#include "../loops/tables.h"

typedef enum prt_conv_format {
  PRT_CONV_FLOAT,
  PRT_CONV_INT8,
  PRT_CONV_INT8_FOLDED
} prt_conv_format;

packrt_status prt_prepare_conv_kernel(const packrt_call *call, packrt_needs *needs,
                                      prt_conv_kind kind, prt_conv_format format,
                                      const prt_conv_loop *loops);
packrt_status prt_run_conv_kernel(packrt_call *call, prt_conv_kind kind, prt_conv_format format,
                                  const prt_conv_loop *loops);

#endif
