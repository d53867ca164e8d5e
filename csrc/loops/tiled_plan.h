// A convolution as prt_tiled_pack leaves it.
#ifndef PRT_TILED_PLAN_H
#define PRT_TILED_PLAN_H

#include "phases.h"
#include "tiled.h"

typedef struct prt_tiled_block {
  const uint8_t *data;
  int32_t input_channel;  // the first that it reads and writes
  int32_t output_channel;
  int32_t channels;
} prt_tiled_block;

typedef struct prt_tiled_phase {
  prt_phase_axis y;
  prt_phase_axis x;
  bool staged;         // or else the loop reads the input where it is
  bool joined;         // a run is a whole row of taps, not one tap
  int32_t width;       // of a staged row, in pixels
  int32_t band_rows;   // of the output
  int32_t row_pixels;  // as the loop counts them
  int32_t runs;
  int32_t steps;
  int32_t run_length;
  const int32_t *input_offsets;
  const int32_t *output_offsets;
  const int32_t *run_offsets;
  const prt_tiled_block *blocks;
} prt_tiled_phase;

typedef struct prt_tiled {
  const prt_tiling *tiling;
  prt_conv conv;
  int32_t element_bytes;    // of the input and the output
  int32_t staged_channels;  // if depthwise, each input channel is repeated for its outputs
  int32_t merged_pixels;    // a depthwise block with few channels covers several pixels
  int32_t block_count;
  int32_t phase_count;
  size_t stage_bytes;
  bool worth_threads;
  bool worth_helping;  // a thread that has finished takes on part of a slower one's share
  bool split_blocks;   // between threads, instead of rows
  const prt_tiled_phase *phases;
} prt_tiled;

// Writes a block's header and weights to zeroed memory.
void prt_pack_block(const prt_tiled *plan, const prt_tiled_phase *phase,
                    const prt_tiled_block *block, int32_t lanes, uint8_t *data);

// The input rows or columns that so many outputs read.
static inline int32_t prt_input_span(const prt_axis *axis, int32_t outputs) {
  return (outputs - 1) * axis->stride + prt_max(axis->taps - 1, 0) * axis->dilation + 1;
}

#endif
