// run_conv, for any type: four pixels by sixteen channels. The file that includes this defines
// `header`, `sum_vector`, is_simple, first_sum and finish; STEP_BYTES, of a pixel's input and of a
// lane's weights; and multiply_step, which adds one step of a vector of inputs to a pixel's sums.
#ifndef PRT_NEON_CONV_LOOP_H
#define PRT_NEON_CONV_LOOP_H

#include "vectors.h"

enum { LANES = 16, NARROW_LANES = 8, ROWS = 4, VECTOR_STEPS = 16 / STEP_BYTES };

// An input that is not staged may end with this step.
PRT_NEON_INLINE uint8x16_t load_step(const uint8_t *input) {
  uint32_t bits = 0;
  memcpy(&bits, input, STEP_BYTES);
  return vreinterpretq_u8_u32(vdupq_n_u32(bits));
}

// Returns the next weights.
PRT_NEON_INLINE const uint8_t *multiply_steps(sum_vector sums[ROWS][4], const uint8_t *input,
                                              const ptrdiff_t *pixels, const uint8_t *weights,
                                              int rows, int vectors, int steps) {
  const int loads = vectors * STEP_BYTES / 4;
  uint8x16_t inputs[ROWS];
  PRT_UNROLL
  for (int row = 0; row < rows; row++)
    inputs[row] = steps == 1 ? load_step(input + pixels[row]) : vld1q_u8(input + pixels[row]);
  PRT_UNROLL
  for (int step = 0; step < steps; step++) {
    uint8x16_t factors[4];
    PRT_UNROLL
    for (int i = 0; i < loads; i++, weights += 16) factors[i] = vld1q_u8(weights);
    PRT_UNROLL
    for (int row = 0; row < rows; row++)
      multiply_step(sums[row], factors, inputs[row], step, vectors);
    prt_fence();
  }
  return weights;
}

PRT_NEON_INLINE void multiply(const prt_tile *tile, ptrdiff_t first, int rows, int vectors,
                              bool usual) {
  const header *block = (const header *)tile->block;
  const uint8_t *weights = (const uint8_t *)(block + 1);
  sum_vector sums[ROWS][4];
  ptrdiff_t pixels[ROWS];
  PRT_UNROLL
  for (int row = 0; row < rows; row++) {
    pixels[row] = tile->input_offsets[first + row];
    PRT_UNROLL
    for (int v = 0; v < vectors; v++) sums[row][v] = first_sum(block, v);
  }
  const size_t bytes = (size_t)tile->steps * STEP_BYTES;
  for (ptrdiff_t run = 0; run < tile->runs; run++) {
    const uint8_t *input = tile->input + tile->run_offsets[run];
    const uint8_t *end = input + bytes;
    for (const uint8_t *rest = end - bytes % 16; input != rest; input += 16)
      weights = multiply_steps(sums, input, pixels, weights, rows, vectors, VECTOR_STEPS);
    for (; input != end; input += STEP_BYTES)
      weights = multiply_steps(sums, input, pixels, weights, rows, vectors, 1);
  }
  // A copy, which the stores cannot change, stays in registers.
  const header held = *block;
  PRT_UNROLL
  for (int row = 0; row < rows; row++) {
    finish(&held, tile->bounds, tile->output + tile->output_offsets[first + row], sums[row],
           vectors, usual ? 4 * vectors : tile->channels, usual);
  }
}

PRT_NEON_INLINE void conv(const prt_tile *given, int vectors, bool usual) {
  const prt_tile tile = *given;
  ptrdiff_t done = 0;
  for (; tile.pixels - done >= ROWS; done += ROWS) multiply(&tile, done, ROWS, vectors, usual);
  for (; done < tile.pixels; done++) multiply(&tile, done, 1, vectors, usual);
}

PRT_NEON static void run_conv(const prt_tile *tile) {
  bool simple = is_simple((const header *)tile->block);
  if (simple && tile->channels == LANES) {
    conv(tile, 4, true);
  } else if (tile->channels > NARROW_LANES) {
    conv(tile, 4, false);
  } else if (simple && tile->channels == NARROW_LANES) {
    conv(tile, 2, true);
  } else {
    conv(tile, 2, false);
  }
}

#endif
