// The header of a block of int8 weights, and the steps that use it.
#ifndef PRT_NEON_BLOCK_S8_H
#define PRT_NEON_BLOCK_S8_H

#include "rescale.h"

typedef int32x4_t sum_vector;

typedef struct header {
  _Alignas(32) int32x4_t bias[4];
  prt_rescaler rescalers[4];
  prt_range_vectors range;
  bool simple;
} header;

PRT_NEON static void write_header(void *to, const prt_block_channels *channels) {
  header *made = to;
  made->range = prt_spread_range(channels->range);
  made->simple = true;
  for (int lane = 0; lane < channels->lanes; lane++)
    made->simple &= prt_is_simple(channels->scales[lane], channels->range);
  for (int v = 0; v < channels->lanes / 4; v++) {
    made->bias[v] = vld1q_s32(channels->bias.integer + 4 * v);
    made->rescalers[v] = prt_load_scales(channels->scales + 4 * v);
  }
}

PRT_NEON_INLINE bool is_simple(const header *block) { return block->simple; }
PRT_NEON_INLINE sum_vector first_sum(const header *block, int v) { return block->bias[v]; }

PRT_NEON_INLINE void finish(const header *block, prt_range_f32 bounds, uint8_t *to,
                            const sum_vector *sums, int vectors, int32_t channels, bool simple) {
  (void)bounds;
  int32x4_t values[4];
  PRT_UNROLL
  for (int v = 0; v < vectors; v++) values[v] = prt_rescale4(sums[v], &block->rescalers[v], simple);
  prt_store_s8(to, values, vectors, channels, &block->range);
}

#endif
