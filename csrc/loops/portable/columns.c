#include "../columns.h"

#include "portable.h"

// A small C library's memcpy goes a byte at a time.
static inline void copy_run(int8_t *to, const int8_t *from, size_t bytes) {
  typedef uint32_t __attribute__((may_alias)) word;
  if (!PRT_UNROLLS) {
    memcpy(to, from, bytes);
    return;
  }
  if (((uintptr_t)to | (uintptr_t)from | bytes) % 4) {
#pragma GCC unroll 4
    for (size_t i = 0; i < bytes; i++) ((volatile int8_t *)to)[i] = from[i];
    return;
  }
  word *target = (word *)to;
  const word *source = (const word *)from;
  for (const word *end = source + bytes / 16 * 4; source != end; source += 4, target += 4) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) target[i] = source[i];
  }
#pragma GCC unroll 3
  for (size_t i = 0; i < bytes / 4 % 4; i++) target[i] = source[i];
}

void prt_gather_column(const prt_conv *conv, prt_cursor *at, int8_t *restrict column) {
  const int32_t depth = conv->input_channels;
  const int32_t left = at->x * conv->x.stride - conv->x.padding;
  for (int32_t row = 0; row < conv->y.taps; row++) {
    const int32_t y = at->y * conv->y.stride - conv->y.padding + row * conv->y.dilation;
    for (int32_t tap = 0, run; tap < conv->x.taps; tap += run, column += run * depth) {
      // Neighbouring taps inside the image are one copy.
      const int32_t x = left + tap * conv->x.dilation;
      run = 1;
      if ((uint32_t)y >= (uint32_t)conv->y.input || (uint32_t)x >= (uint32_t)conv->x.input) {
        memset(column, conv->input_zero_point, (size_t)depth);
        continue;
      }
      if (conv->x.dilation == 1) run = prt_min(conv->x.taps - tap, conv->x.input - x);
      const int32_t pixel = (at->batch * conv->y.input + y) * conv->x.input + x;
      copy_run(column, (const int8_t *)conv->input + pixel * depth, (size_t)run * (size_t)depth);
    }
  }
  prt_advance(conv, at);
}
