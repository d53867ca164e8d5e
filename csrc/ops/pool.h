// What the int8 and float32 pooling kernels share.
#ifndef PRT_POOL_H
#define PRT_POOL_H

#include "../loops/tables.h"
#include "args.h"

prt_pool2d prt_read_pool(const packrt_call *call);
packrt_status prt_prepare_pool(const packrt_call *call, packrt_needs *needs, prt_types type);

// Reads the work of a run, and moves the input ahead if the output is to run into it.
prt_pool2d prt_start_pool(packrt_call *call);

#endif
