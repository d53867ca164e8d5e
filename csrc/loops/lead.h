// How far ahead of its output a window's input must start, if the output is to run into the part
// that is finished with. Stored plans rely on these leads, so every loop that works on stored
// weights keeps to this order or declines, and no lead may grow:
//
// - A plain convolution writes its pixels in order, at most PRT_PIXELS_AT_ONCE at a time, and may
//   read further ahead.
// - A depthwise convolution writes each channel's pixels in order, and once. Channels may take
//   turns, so its lead is exact: whole pixels, which makes a channel overwrite only itself.
// - A transposed convolution writes its rows in order.
// - A pool writes its pixels in order.
#ifndef PRT_LEAD_H
#define PRT_LEAD_H

#include "loops.h"

enum {
  PRT_PIXELS_AT_ONCE = 4,
  // Without a folded bias, the portable int8 loop crosses the image once for each so many channels.
  PRT_UNFOLDED_CHANNELS = 32,
};

// In bytes, and a multiple of 4. `width` is an element's size. 0 means that the two must be apart.
size_t prt_conv_lead(const prt_conv *conv, int32_t width);
size_t prt_pool_lead(const prt_pool2d *pool, int32_t width);

#endif
