#include "../columns.h"

void prt_gather_column(const prt_conv *conv, prt_cursor *at, int8_t *column) {
  const int32_t depth = conv->input_channels;
  const int32_t left = at->x * conv->x.stride - conv->x.padding;
  // Where the window's rows are whole and unbroken, each is one copy.
  const int32_t run =
      conv->x.dilation == 1 && left >= 0 && left + conv->x.taps <= conv->x.input ? conv->x.taps : 1;
  const size_t bytes = (size_t)run * (size_t)depth;
  for (int32_t row = 0; row < conv->y.taps; row++) {
    int32_t y = at->y * conv->y.stride - conv->y.padding + row * conv->y.dilation;
    for (int32_t tap = 0; tap < conv->x.taps; tap += run, column += bytes) {
      int32_t x = left + tap * conv->x.dilation;
      if (y < 0 || y >= conv->y.input || x < 0 || x >= conv->x.input) {
        memset(column, conv->input_zero_point, bytes);
      } else {
        int32_t pixel = (at->batch * conv->y.input + y) * conv->x.input + x;
        memcpy(column, (const int8_t *)conv->input + pixel * depth, bytes);
      }
    }
  }
  prt_advance(conv, at);
}
