// The average of int8 values that stand for uint8 ones, where halves round up.
#include "../patch.h"

enum { BLOCK = 32 };

void prt_pool_s8_halves_up(const prt_pool2d *pool) {
  int8_t *output = pool->output;
  for (int32_t pixel = 0; pixel < pool->batches * pool->y.output * pool->x.output; pixel++) {
    const prt_patch p = prt_patch_of(pool, pixel);
    const uint32_t count = (uint32_t)(p.height * p.width);
    for (int32_t first = 0, channels; first < pool->channels; first += channels) {
      channels = prt_min(pool->channels - first, BLOCK);
      uint32_t sums[BLOCK] = {0};
      for (int32_t y = 0; y < p.height; y++) {
        for (int32_t x = 0; x < p.width; x++) {
          const int8_t *input = (const int8_t *)pool->input + p.first + first +
                                (y * pool->x.input + x) * pool->channels;
          for (int32_t i = 0; i < channels; i++) sums[i] += (uint32_t)(input[i] - INT8_MIN);
        }
      }
      for (int32_t i = 0; i < channels; i++) {
        const int32_t average = (int32_t)((sums[i] + count / 2) / count) + INT8_MIN;
        *output++ = (int8_t)prt_finish_s8(average, pool->range);
      }
    }
  }
}
