#include "../patch.h"

void prt_pool_s8_reference(const prt_pool2d *pool) {
  int8_t *output = pool->output;
  for (int32_t pixel = 0; pixel < pool->batches * pool->y.output * pool->x.output; pixel++) {
    prt_patch p = prt_patch_of(pool, pixel);
    int32_t count = p.height * p.width;
    for (int32_t channel = 0; channel < pool->channels; channel++) {
      const int8_t *input = (const int8_t *)pool->input + p.first + channel;
      int32_t value = pool->average ? 0 : INT8_MIN;
      for (int32_t y = 0; y < p.height; y++) {
        for (int32_t x = 0; x < p.width; x++) {
          int8_t next = input[(y * pool->x.input + x) * pool->channels];
          value = pool->average ? value + next : prt_max(value, next);
        }
      }
      if (pool->average) value = (value + (value > 0 ? count / 2 : -(count / 2))) / count;
      *output++ = (int8_t)prt_finish_s8(value, pool->range);
    }
  }
}
