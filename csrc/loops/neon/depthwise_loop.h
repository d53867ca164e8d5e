// run_depthwise, for any type: one pixel by eight channels. The file that includes this defines
// what conv_loop.h needs, and multiply_tap.
#ifndef PRT_NEON_DEPTHWISE_LOOP_H
#define PRT_NEON_DEPTHWISE_LOOP_H

#include "vectors.h"

enum { DEPTHWISE_LANES = 8, TAP_VECTORS = STEP_BYTES / 2, HELD_TAPS = 9 };

// With `hold`, the weights and offsets of a whole 3x3 block stay in registers.
PRT_NEON_INLINE void depthwise(const prt_tile *given, bool hold, bool simple) {
  const prt_tile tile = *given;
  const header block = *(const header *)tile.block;
  const uint8x16_t *weights = (const uint8x16_t *)(tile.block + sizeof block);
  const int held_taps = hold ? HELD_TAPS : 0;
  uint8x16_t held[HELD_TAPS * TAP_VECTORS];
  const uint8_t *taps[HELD_TAPS];
  PRT_UNROLL
  for (int tap = 0; tap < held_taps; tap++) {
    taps[tap] = tile.input + tile.run_offsets[tap];
    PRT_UNROLL
    for (int v = 0; v < TAP_VECTORS; v++)
      held[tap * TAP_VECTORS + v] = weights[tap * TAP_VECTORS + v];
  }
  for (ptrdiff_t pixel = 0; pixel < tile.pixels; pixel++) {
    const ptrdiff_t offset = tile.input_offsets[pixel];
    sum_vector sums[2] = {first_sum(&block, 0), first_sum(&block, 1)};
    PRT_UNROLL
    for (int tap = 0; tap < held_taps; tap++) {
      multiply_tap(sums, held + tap * TAP_VECTORS, taps[tap] + offset);
      if (tap % 2) prt_fence();
    }
    for (ptrdiff_t tap = 0; !hold && tap < tile.runs; tap++)
      multiply_tap(sums, weights + tap * TAP_VECTORS, tile.input + offset + tile.run_offsets[tap]);
    finish(&block, tile.bounds, tile.output + tile.output_offsets[pixel], sums, 2,
           hold ? DEPTHWISE_LANES : tile.channels, simple);
  }
}

static void run_depthwise(const prt_tile *tile) {
  if (tile->runs != HELD_TAPS || tile->channels != DEPTHWISE_LANES) {
    depthwise(tile, false, false);
  } else if (is_simple((const header *)tile->block)) {
    depthwise(tile, true, true);
  } else {
    depthwise(tile, true, false);
  }
}

#endif
