// Plain and transposed convolutions straight from the image, with no scratch.
#ifndef PRT_DIRECT_H
#define PRT_DIRECT_H

#include "window.h"

// Writes all channels of one pixel. `output` is the index of the first.
typedef void (*prt_pixel_loop)(const prt_conv *conv, const prt_window *window, ptrdiff_t output);

void prt_for_each_window(const prt_conv *conv, prt_pixel_loop loop);

#endif
