// Stands in for the TVM header of this name, which a Model Library Format archive includes.
#ifndef PACKRT_TVM_CRT_MODULE_H
#define PACKRT_TVM_CRT_MODULE_H

#include "../../../packrt_tvm_types.h"

typedef struct {
  const char *names;
  const TVMBackendPackedCFunc *functions;
} TVMFuncRegistry;

typedef struct {
  const TVMFuncRegistry *registry;
} TVMModule;

#endif
