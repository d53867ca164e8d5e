// What the int8 and float32 pooling kernels share.
#ifndef PRT_POOL_H
#define PRT_POOL_H

#include "../loops/tables.h"
#include "args.h"

prt_pool2d prt_read_pool(const packrt_call *call);
packrt_status prt_check_pool(const packrt_call *call, prt_types type);

#endif
