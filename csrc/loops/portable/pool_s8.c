// Pooling a few channels at a time, in loops that a compiler can vectorise.
#include "../patch.h"
#include "portable.h"

enum { TILE = 32 };

static void max_s8(const prt_pool2d *pool, prt_patch p, const int8_t *input, int8_t *output,
                   int32_t count) {
  int8_t largest[TILE];
  memset(largest, pool->range.low, sizeof largest);
  for (int32_t y = 0; y < p.height; y++) {
    for (int32_t x = 0; x < p.width; x++) {
      const int8_t *pixel = input + (y * pool->x.input + x) * pool->channels;
      for (int32_t i = 0; i < count; i++)
        largest[i] = pixel[i] > largest[i] ? pixel[i] : largest[i];
    }
  }
  int8_t high = (int8_t)pool->range.high;
  for (int32_t i = 0; i < count; i++) output[i] = largest[i] < high ? largest[i] : high;
}

static void average_s8(const prt_pool2d *pool, prt_patch p, const int8_t *input, int8_t *output,
                       int32_t count) {
  int32_t sums[TILE] = {0};
  for (int32_t y = 0; y < p.height; y++) {
    for (int32_t x = 0; x < p.width; x++) {
      const int8_t *pixel = input + (y * pool->x.input + x) * pool->channels;
      for (int32_t i = 0; i < count; i++) sums[i] += pixel[i];
    }
  }
  int32_t pixels = p.height * p.width;
  for (int32_t i = 0; i < count; i++) {
    output[i] = (int8_t)prt_finish_s8(
        (sums[i] + (sums[i] > 0 ? pixels / 2 : -(pixels / 2))) / pixels, pool->range);
  }
}

void prt_pool_s8_portable(const prt_pool2d *pool) {
  int8_t *output = pool->output;
  for (int32_t pixel = 0; pixel < pool->batches * pool->y.output * pool->x.output; pixel++) {
    prt_patch p = prt_patch_of(pool, pixel);
    for (int32_t first = 0, count; first < pool->channels; first += count, output += count) {
      count = prt_min(TILE, pool->channels - first);
      (pool->average ? average_s8 : max_s8)(pool, p, (const int8_t *)pool->input + p.first + first,
                                            output, count);
    }
  }
}
