// Pooling windows.
#ifndef PRT_PATCH_H
#define PRT_PATCH_H

#include "loops.h"

// The part of one output's window that lies inside the image. It is never empty.
typedef struct prt_patch {
  int32_t first;  // the index of its first element
  int32_t height;
  int32_t width;
} prt_patch;

static inline int32_t prt_clip_window(const prt_axis *axis, int32_t output, int32_t *length) {
  int32_t start = output * axis->stride - axis->padding;
  *length = prt_min(start + axis->taps, axis->input) - prt_max(start, 0);
  return prt_max(start, 0);
}

static inline prt_patch prt_patch_of(const prt_pool2d *pool, int32_t pixel) {
  prt_patch p;
  int32_t row = pixel / pool->x.output;
  int32_t y = prt_clip_window(&pool->y, row % pool->y.output, &p.height);
  int32_t x = prt_clip_window(&pool->x, pixel % pool->x.output, &p.width);
  p.first = ((row / pool->y.output * pool->y.input + y) * pool->x.input + x) * pool->channels;
  return p;
}

#endif
