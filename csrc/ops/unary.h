// What kernels of one input share. The input comes first, and the output last.
#ifndef PRT_UNARY_H
#define PRT_UNARY_H

#include "args.h"

// Checks the types, and that the output has the input's size. Promises to work in place.
packrt_status prt_prepare_unary(const packrt_call *call, packrt_needs *needs,
                                const prt_types *types);

// Sets each element of the output to `result`, an expression of the input's element `x`.
#define PRT_MAP(call, Input, Output, result)                             \
  do {                                                                   \
    const Input *input = prt_data(call, 0);                              \
    void *output = prt_data(call, (call)->count - 1);                    \
    for (int32_t i = 0, count = prt_elements(call, 0); i < count; i++) { \
      const Input x = input[i];                                          \
      ((Output *)output)[i] = (Output)(result);                          \
    }                                                                    \
  } while (0)

#endif
