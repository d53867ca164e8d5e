// Convolutions for CPUs with caches and wide vectors. The weights are packed once, in blocks of
// output channels. Each run stages a band of the input, with its padding and in the type that the
// instructions take, and hands the band and one block at a time to an instruction set's loop.
#ifndef PRT_TILED_H
#define PRT_TILED_H

#include "loops.h"
#include "packrt/function.h"

#if (defined(__x86_64__) || defined(__aarch64__)) && !defined(PACKRT_PORTABLE_LOOPS)
#define PRT_HAS_TILINGS 1
#else
#define PRT_HAS_TILINGS 0
#endif

enum {
  PRT_MOST_BLOCK_CHANNELS = 32,
  PRT_STAGE_SLACK = 128,  // bytes past a staged band that a loop may read, and `stage` may write
};

// One block of output channels for one band. Offsets are in bytes.
typedef struct prt_tile {
  const uint8_t *input;
  uint8_t *output;
  const int32_t *input_offsets;  // for each pixel
  const int32_t *output_offsets;
  int32_t pixels;
  int32_t channels;  // to store
  // A pixel's inputs are `runs` stretches of `steps` groups. If depthwise, a run is one tap: a
  // stretch of the block's channels. Their number is then rounded up to a whole group.
  const int32_t *run_offsets;
  int32_t runs;
  int32_t steps;
  int32_t run_length;  // in elements. Only staged integers may be read beyond it.
  // The header, then the weights as [run][step][lane][group], or if depthwise [tap
  // group][lane][group].
  const uint8_t *block;
  prt_range_s8 range;
  prt_range_f32 bounds;
} prt_tile;

// What a block's header is made from, by lane. Lanes with no channel are zero.
typedef struct prt_block_channels {
  int32_t lanes;
  union {
    int32_t integer[PRT_MOST_BLOCK_CHANNELS];  // less the input's zero point times the weights
    float real[PRT_MOST_BLOCK_CHANNELS];
  } bias;
  prt_scale scales[PRT_MOST_BLOCK_CHANNELS];
  int64_t most_product;  // no sum of inputs times weights is larger in magnitude
  prt_range_s8 range;
} prt_block_channels;

typedef struct prt_tiling {
  int32_t input_bytes;   // of a staged element
  int32_t input_offset;  // what `stage` adds to each
  int32_t weight_bytes;
  int32_t group;                   // weights that one lane takes at once
  int32_t lanes;                   // in a block
  int32_t narrow_lanes;            // in the last block, if no more are left
  int32_t rows;                    // pixels that the loop takes at once
  int32_t header_bytes;            // a multiple of 32
  const uint8_t *channel_of_lane;  // NULL if they are in order
  void (*stage)(void *to, const void *from, size_t count);  // NULL to copy
  void (*write_header)(void *header, const prt_block_channels *channels);
  void (*run)(const prt_tile *tile);
} prt_tiling;

// How many neighbouring pixels of a depthwise layer with few channels share a block.
static inline int32_t prt_merged_pixels(const prt_conv *conv, int32_t lanes) {
  const int32_t channels = conv->output_channels;
  const bool merges = conv->x.stride == 1 && channels && lanes % channels == 0 &&
                      conv->x.output % (lanes / channels) == 0;
  return merges ? lanes / channels : 1;
}

// The size of the packed form, or 0 if the tiling does not suit this convolution.
size_t prt_tiled_bytes(const prt_tiling *tiling, const prt_conv *conv);

// `memory` is aligned to 64. The result no longer needs the weights.
const void *prt_tiled_pack(const prt_tiling *tiling, const prt_conv *conv, void *memory);

// Splits the work between the call's threads if it is large enough.
packrt_status prt_tiled_run(packrt_call *call, const void *packed, const void *input, void *output);

#endif
