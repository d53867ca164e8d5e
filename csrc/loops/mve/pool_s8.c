#include "mve.h"

#if PRT_HAS_MVE
#include "../patch.h"
#include "rescale.h"

static void largest(const prt_pool2d *pool, prt_patch p, int8_t *output) {
  const int32_t channels = pool->channels;
  for (int32_t left = channels; left > 0; left -= 16) {
    const mve_pred16_t lanes = vctp8q((uint32_t)left);
    const int8_t *input = (const int8_t *)pool->input + p.first + (channels - left);
    int8x16_t values = vdupq_n_s8((int8_t)pool->range.low);
    for (int32_t y = 0; y < p.height; y++) {
      const int8_t *line = input + y * pool->x.input * channels;
      for (int32_t x = 0; x < p.width; x++)
        values = vmaxq_s8(values, vldrbq_z_s8(line + x * channels, lanes));
    }
    values = vminq_s8(values, vdupq_n_s8((int8_t)pool->range.high));
    vstrbq_p_s8(output + (channels - left), values, lanes);
  }
}

static void average(const prt_pool2d *pool, prt_patch p, int8_t *output) {
  const int32_t channels = pool->channels;
  const int32_t count = p.height * p.width;
  const prt_mve_range range = prt_mve_spread_range(pool->range);
  for (int32_t left = channels; left > 0; left -= PRT_LANES) {
    const mve_pred16_t lanes = vctp32q((uint32_t)left);
    const int8_t *input = (const int8_t *)pool->input + p.first + (channels - left);
    int32x4_t total = vdupq_n_s32(0);
    for (int32_t y = 0; y < p.height; y++) {
      const int8_t *line = input + y * pool->x.input * channels;
      for (int32_t x = 0; x < p.width; x++)
        total = vaddq_s32(total, vldrbq_z_s32(line + x * channels, lanes));
    }
    // There is no vector division.
    int32_t sums[PRT_LANES];
    vstrwq_s32(sums, total);
    for (int32_t i = 0; i < PRT_LANES; i++)
      sums[i] = (sums[i] + (sums[i] > 0 ? count / 2 : -(count / 2))) / count;
    vstrbq_p_s32(output + (channels - left), prt_mve_finish(vldrwq_s32(sums), range), lanes);
  }
}

void prt_mve_pool_s8(const prt_pool2d *pool) {
  for (int32_t pixel = 0; pixel < pool->batches * pool->y.output * pool->x.output; pixel++) {
    int8_t *output = (int8_t *)pool->output + pixel * pool->channels;
    (pool->average ? average : largest)(pool, prt_patch_of(pool, pixel), output);
  }
}

#endif
