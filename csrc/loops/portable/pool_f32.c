// Pooling all channels at a time, in loops that a compiler can vectorise.
#include <float.h>

#include "../patch.h"
#include "portable.h"

void prt_pool_f32_portable(const prt_pool2d *pool) {
  const int32_t channels = pool->channels;
  const prt_range_f32 bounds = pool->bounds;
  float *output = pool->output;
  for (int32_t pixel = 0; pixel < pool->batches * pool->y.output * pool->x.output;
       pixel++, output += channels) {
    prt_patch p = prt_patch_of(pool, pixel);
    const float *corner = (const float *)pool->input + p.first;
    for (int32_t i = 0; i < channels; i++) output[i] = pool->average ? 0 : -FLT_MAX;
    for (int32_t y = 0; y < p.height; y++) {
      for (int32_t x = 0; x < p.width; x++) {
        const float *next = corner + (y * pool->x.input + x) * channels;
        if (pool->average) {
          for (int32_t i = 0; i < channels; i++) output[i] += next[i];
        } else {
          for (int32_t i = 0; i < channels; i++)
            output[i] = next[i] > output[i] ? next[i] : output[i];
        }
      }
    }
    float divisor = pool->average ? (float)(p.height * p.width) : 1;
    for (int32_t i = 0; i < channels; i++) output[i] = prt_finish_f32(output[i] / divisor, bounds);
  }
}
