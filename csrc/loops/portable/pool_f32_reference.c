#include <float.h>

#include "../patch.h"

void prt_pool_f32_reference(const prt_pool2d *pool) {
  float *output = pool->output;
  for (int32_t pixel = 0; pixel < pool->batches * pool->y.output * pool->x.output; pixel++) {
    prt_patch p = prt_patch_of(pool, pixel);
    for (int32_t channel = 0; channel < pool->channels; channel++) {
      const float *input = (const float *)pool->input + p.first + channel;
      // Starting from the lowest number, as TFLite does, passes over a NaN wherever it stands.
      float value = pool->average ? 0 : -FLT_MAX;
      for (int32_t y = 0; y < p.height; y++) {
        for (int32_t x = 0; x < p.width; x++) {
          float next = input[(y * pool->x.input + x) * pool->channels];
          value = pool->average ? value + next : next > value ? next : value;
        }
      }
      if (pool->average) value /= (float)(p.height * p.width);
      *output++ = prt_finish_f32(value, pool->bounds);
    }
  }
}
