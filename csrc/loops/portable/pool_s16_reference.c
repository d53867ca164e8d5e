#include "../patch.h"

void prt_pool_s16_reference(const prt_pool2d *pool) {
  int16_t *output = pool->output;
  for (int32_t pixel = 0; pixel < pool->batches * pool->y.output * pool->x.output; pixel++) {
    prt_patch p = prt_patch_of(pool, pixel);
    int32_t count = p.height * p.width;
    for (int32_t channel = 0; channel < pool->channels; channel++) {
      const int16_t *input = (const int16_t *)pool->input + p.first + channel;
      int32_t value = INT16_MIN;
      int64_t sum = 0;
      for (int32_t y = 0; y < p.height; y++) {
        for (int32_t x = 0; x < p.width; x++) {
          int16_t next = input[(y * pool->x.input + x) * pool->channels];
          value = prt_max(value, next);
          sum += next;
        }
      }
      if (pool->average) value = (int32_t)((sum + (sum > 0 ? count / 2 : -(count / 2))) / count);
      *output++ = (int16_t)prt_min(prt_max(value, pool->range.low), pool->range.high);
    }
  }
}
