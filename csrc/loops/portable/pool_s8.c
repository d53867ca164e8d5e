// Pooling a few channels at a time, in loops that a compiler can vectorise.
#include "../dsp/dsp.h"
#include "../patch.h"
#include "narrow.h"
#include "portable.h"

enum { TILE = 32 };

static void max_s8(const prt_pool2d *pool, const prt_patch *patch, const int8_t *input,
                   int8_t *output, int32_t count) {
  const prt_patch p = *patch;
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

PRT_ALWAYS_INLINE void add_four(const int8_t *values, int32_t sums[4]) {
#if PRT_HAS_DSP
  uint32_t word;
  __builtin_memcpy(&word, values, sizeof word);
  __asm__(
      "sxtab %0, %0, %4\n sxtab %1, %1, %4, ror #8\n"
      "sxtab %2, %2, %4, ror #16\n sxtab %3, %3, %4, ror #24"
      : "+&r"(sums[0]), "+&r"(sums[1]), "+&r"(sums[2]), "+&r"(sums[3])
      : "r"(word));
#else
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) sums[i] += values[i];
#endif
}

// Without vectors, sums are best kept in registers.
static void sum_four(const prt_pool2d *pool, prt_patch p, const int8_t *input, int32_t *totals) {
  int32_t sums[4] = {0};
  if (p.width == pool->x.input) p = (prt_patch){p.first, 1, p.height * p.width};
  for (int32_t y = 0; y < p.height; y++) {
    for (int32_t x = 0; x < p.width; x++)
      add_four(input + (y * pool->x.input + x) * pool->channels, sums);
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) totals[i] = sums[i];
}

// Without vectors, this takes only the channels that are left over.
#if PRT_UNROLLS
PRT_SELDOM
#endif
static void sum_side_by_side(const prt_pool2d *pool, prt_patch p, const int8_t *input,
                             int32_t *restrict sums, int32_t count) {
  for (int32_t y = 0; y < p.height; y++) {
    for (int32_t x = 0; x < p.width; x++) {
      const int8_t *pixel = input + (y * pool->x.input + x) * pool->channels;
      for (int32_t i = 0; i < count; i++) sums[i] += pixel[i];
    }
  }
}

static void average_s8(const prt_pool2d *pool, const prt_patch *patch, const int8_t *input,
                       int8_t *output, int32_t count) {
  const prt_patch p = *patch;
  int32_t sums[TILE] = {0};
  int32_t done = 0;
  for (; PRT_UNROLLS && done + 4 <= count; done += 4) sum_four(pool, p, input + done, sums + done);
  if (done < count) sum_side_by_side(pool, p, input + done, sums + done, count - done);
  int32_t pixels = p.height * p.width;
  for (int32_t i = 0; i < count; i++) {
    output[i] = (int8_t)prt_finish_s8(
        (sums[i] + (sums[i] > 0 ? pixels / 2 : -(pixels / 2))) / pixels, pool->range);
  }
}

void prt_pool_s8_portable(const prt_pool2d *pool) {
  const int32_t pixels = pool->batches * pool->y.output * pool->x.output;
  int8_t *output = pool->output;
  for (int32_t pixel = 0; pixel < pixels; pixel++) {
    const prt_patch p = prt_patch_of(pool, pixel);
    for (int32_t first = 0, count; first < pool->channels; first += count, output += count) {
      count = prt_min(TILE, pool->channels - first);
      (pool->average ? average_s8 : max_s8)(pool, &p, (const int8_t *)pool->input + p.first + first,
                                            output, count);
    }
  }
}
