// Portable loops.
#ifndef PRT_SCALAR_H
#define PRT_SCALAR_H

#include "../kernels.h"

void prt_pool_s8_portable(const prt_pool2d *pool);
void prt_pool_f32_portable(const prt_pool2d *pool);

#endif
