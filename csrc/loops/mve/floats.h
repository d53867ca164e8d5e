// What Helium's float32 loops share. Its vector arithmetic takes subnormal numbers for zero.
#ifndef PRT_MVE_FLOATS_H
#define PRT_MVE_FLOATS_H

#include "assembly.h"

// prt_finish_f32. `gt` is false for a NaN, which so stays one.
// clang-format off
#define PRT_MVE_FINISH_FLOATS(values, low, high)  \
  "vpt.f32 gt, " low ", " values "\n"             \
  "vorrt " values ", " low ", " low "\n"          \
  "vpt.f32 gt, " values ", " high "\n"            \
  "vorrt " values ", " high ", " high "\n"
// clang-format on

PRT_MVE_INLINE float32x4_t prt_mve_finish_floats(float32x4_t values, float32x4_t low,
                                                 float32x4_t high) {
  values = vpselq_f32(low, values, vcmpgtq_f32(low, values));
  return vpselq_f32(high, values, vcmpgtq_f32(values, high));
}

#endif
