// float16, for CPUs that have no instructions for it.
#ifndef PRT_HALVES_H
#define PRT_HALVES_H

#include "../core/memory.h"
#include "packrt/base.h"

static inline float prt_float_of_half(uint16_t half) {
  uint32_t magnitude = half & 0x7FFFU;
  uint32_t bits = (magnitude << 13) + (magnitude >= 0x7C00 ? 224U << 23 : 112U << 23);
  float value;
  memcpy(&value, &bits, sizeof value);
  if (magnitude < 0x400) value = (float)magnitude * 0x1p-24F;
  return half >> 15 ? -value : value;
}

#endif
