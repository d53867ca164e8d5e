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

// A kernel with only some of its loops, as loops/rows.h describes.
typedef struct prt_listed_conv {
  prt_conv_kind kind;
  prt_conv_format format;
  const prt_conv_loop *loops;
} prt_listed_conv;

// As PACKRT_OP, but links only the loops of a `const prt_listed_conv`.
#define PRT_OP_WITH_LOOPS(kernel, listed)                                          \
  PACKRT_FUNCTION("packrt." #kernel, prt_run_listed_conv, prt_prepare_listed_conv, \
                  (void *)&(listed))

packrt_status prt_prepare_listed_conv(const packrt_call *call, packrt_needs *needs);
packrt_status prt_run_listed_conv(packrt_call *call);

#endif
