#include "mve.h"

#if PRT_HAS_MVE_FLOATS
#include <float.h>

#include "../patch.h"
#include "floats.h"

PRT_MVE_INLINE void pool_floats(const prt_pool2d *pool, prt_patch p, float *output, bool average) {
  const int32_t channels = pool->channels;
  const int32_t line = pool->x.input * channels;
  for (int32_t first = 0; first < channels; first += PRT_LANES) {
    const mve_pred16_t lanes = vctp32q((uint32_t)(channels - first));
    const float *input = (const float *)pool->input + p.first + first;
    float32x4_t values = vdupq_n_f32(average ? 0 : -FLT_MAX);
    for (int32_t y = 0; y < p.height; y++) {
      for (int32_t x = 0; x < p.width; x++) {
        const float32x4_t next = vldrwq_z_f32(input + y * line + x * channels, lanes);
        values = average ? vaddq_f32(values, next) : vmaxnmq_f32(values, next);
      }
    }
    if (average) {
      // There is no vector division.
      float sums[PRT_LANES];
      vstrwq_f32(sums, values);
      for (int32_t i = 0; i < PRT_LANES; i++) sums[i] /= (float)(p.height * p.width);
      values = vldrwq_f32(sums);
    }
    values = prt_mve_finish_floats(values, vdupq_n_f32(pool->bounds.low),
                                   vdupq_n_f32(pool->bounds.high));
    vstrwq_p_f32(output + first, values, lanes);
  }
}

void prt_mve_pool_f32(const prt_pool2d *pool) {
  for (int32_t pixel = 0; pixel < pool->batches * pool->y.output * pool->x.output; pixel++) {
    float *output = (float *)pool->output + pixel * pool->channels;
    if (pool->average) {
      pool_floats(pool, prt_patch_of(pool, pixel), output, true);
    } else {
      pool_floats(pool, prt_patch_of(pool, pixel), output, false);
    }
  }
}

#endif
