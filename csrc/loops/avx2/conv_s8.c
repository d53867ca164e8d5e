// int8 convolutions. Inputs and weights are widened to 16 bits, where one instruction multiplies
// and adds pairs exactly; the 8-bit form of it saturates.
#include "avx2.h"

#if PRT_HAS_AVX2
#include "rescale.h"

enum { LANES = 16, ROWS = 6 };

typedef struct header {
  _Alignas(32) int32_t bias[LANES];
  prt_rescaler rescalers[2];
  prt_rescale_mode mode;
} header;

static void write_header(void *to, const prt_block_channels *channels) {
  header *made = to;
  made->mode =
      channels->range.low >= channels->range.zero_point ? PRT_RESCALE_POSITIVE : PRT_RESCALE_SMALL;
  for (int lane = 0; lane < channels->lanes; lane++) {
    int64_t bias = made->bias[lane] = channels->bias.integer[lane];
    prt_set_rescaler(&made->rescalers[lane / 8], lane % 8, channels->scales[lane]);
    if (!prt_is_small(channels->most_product + (bias < 0 ? -bias : bias), channels->scales[lane]))
      made->mode = PRT_RESCALE_ANY;
  }
}

PRT_AVX2 static void widen(void *to, const void *from, size_t count) {
  int16_t *wide = to;
  const int8_t *narrow = from;
  if (count < 16) {
    for (size_t i = 0; i < count; i++) wide[i] = (int16_t)narrow[i];
    return;
  }
  for (size_t i = 0; i < count - 16; i += 16) {
    _mm256_storeu_si256((__m256i *)(wide + i),
                        _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)(narrow + i))));
  }
  _mm256_storeu_si256(
      (__m256i *)(wide + count - 16),
      _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)(narrow + count - 16))));
}

// Stores the sums of so many pixels, as [pixel][2]. It is apart from the loop that makes them,
// which needs every register.
PRT_AVX2_INLINE void finish_in_mode(const prt_tile *tile, const __m256i *sums, int32_t first,
                                    int32_t rows, int vectors, prt_rescale_mode mode) {
  const header *block = (const header *)tile->block;
  const prt_range_vectors range = prt_spread_range(tile->range);
  uint8_t *const output = tile->output;
  const int32_t *offsets = tile->output_offsets + first;
  const int32_t channels = tile->channels;
  for (int32_t row = 0; row < rows; row++, sums += 2) {
    __m256i low = prt_rescale8(sums[0], &block->rescalers[0], mode);
    __m256i high = vectors == 2 ? prt_rescale8(sums[1], &block->rescalers[1], mode) : low;
    prt_store_bytes(output + offsets[row], prt_narrow_in_order(low, high, &range), channels);
  }
}

PRT_AVX2 static void finish(const prt_tile *tile, const __m256i *sums, int32_t first,
                            int32_t rows) {
  prt_rescale_mode mode = ((const header *)tile->block)->mode;
  if (mode == PRT_RESCALE_ANY) {
    finish_in_mode(tile, sums, first, rows, tile->channels > 8 ? 2 : 1, PRT_RESCALE_ANY);
  } else if (tile->channels <= 8) {
    finish_in_mode(tile, sums, first, rows, 1, PRT_RESCALE_SMALL);
  } else if (mode == PRT_RESCALE_SMALL) {
    finish_in_mode(tile, sums, first, rows, 2, PRT_RESCALE_SMALL);
  } else {
    finish_in_mode(tile, sums, first, rows, 2, PRT_RESCALE_POSITIVE);
  }
}

PRT_AVX2_INLINE void multiply(const prt_tile *tile, int32_t first, __m256i *results, int rows,
                              int vectors) {
  const header *block = (const header *)tile->block;
  const uint8_t *weights = (const uint8_t *)(block + 1);
  __m256i sums[ROWS][2];
  ptrdiff_t pixels[ROWS];
  PRT_UNROLL
  for (int row = 0; row < rows; row++) {
    pixels[row] = tile->input_offsets[first + row];
    PRT_UNROLL
    for (int v = 0; v < vectors; v++) sums[row][v] = prt_load(block->bias + 8 * v);
  }
  for (int32_t run = 0; run < tile->runs; run++) {
    const uint8_t *input = tile->input + tile->run_offsets[run];
    const uint8_t *end = input + (ptrdiff_t)tile->steps * 4;
    _Pragma("GCC unroll 2") do {
      __m256i pairs[2];
      PRT_UNROLL
      for (int v = 0; v < vectors; v++, weights += 32) {
        pairs[v] = prt_load(weights);
      }
      PRT_UNROLL
      for (int row = 0; row < rows; row++) {
        float bits;
        memcpy(&bits, input + pixels[row], sizeof bits);
        __m256i pair = _mm256_castps_si256(_mm256_set1_ps(bits));
        PRT_UNROLL
        for (int v = 0; v < vectors; v++) {
          sums[row][v] = _mm256_add_epi32(sums[row][v], _mm256_madd_epi16(pair, pairs[v]));
          // Keeps the compiler from doing all the products first, for which there are no registers.
          __asm__ volatile("" : "+x"(sums[row][v]));
        }
      }
      input += 4;
    }
    while (input != end);
  }
  PRT_UNROLL
  for (int row = 0; row < rows; row++) {
    PRT_UNROLL
    for (int v = 0; v < vectors; v++) results[2 * row + v] = sums[row][v];
  }
}

enum { BATCH = 4 * ROWS };

PRT_AVX2_INLINE void conv(const prt_tile *tile, int vectors) {
  __m256i sums[2 * BATCH];
  for (int32_t first = 0; first < tile->pixels; first += BATCH) {
    int32_t count = prt_min(BATCH, tile->pixels - first);
    int32_t done = 0;
    for (; count - done >= ROWS; done += ROWS)
      multiply(tile, first + done, sums + 2 * done, ROWS, vectors);
    for (; count - done >= 3 && count - done != 4; done += 3)
      multiply(tile, first + done, sums + 2 * done, 3, vectors);
    for (; count - done >= 2; done += 2) multiply(tile, first + done, sums + 2 * done, 2, vectors);
    if (done < count) multiply(tile, first + done, sums + 2 * done, 1, vectors);
    finish(tile, sums, first, count);
  }
}

PRT_AVX2 static void run_conv(const prt_tile *tile) {
  if (tile->channels > 8) {
    conv(tile, 2);
  } else {
    conv(tile, 1);
  }
}

// Interleaving two taps' inputs gives pairs, for channels 0-3 and 8-11, then 4-7 and 12-15.
static const uint8_t interleaved_channels[LANES] = {0, 1, 2, 3, 8,  9,  10, 11,
                                                    4, 5, 6, 7, 12, 13, 14, 15};

PRT_AVX2_INLINE void depthwise(const prt_tile *given, int32_t taps, prt_rescale_mode mode) {
  const prt_tile tile = *given;
  const header *block = (const header *)tile.block;
  const __m256i *weights = (const __m256i *)(block + 1);
  const prt_range_vectors range = prt_spread_range(tile.range);
  const int32_t *restrict offsets = tile.run_offsets;
  for (int32_t pixel = 0; pixel < tile.pixels; pixel++) {
    const uint8_t *input = tile.input + tile.input_offsets[pixel];
    __m256i low = prt_load(block->bias);
    __m256i high = prt_load(block->bias + 8);
    _Pragma("GCC unroll 5") for (int32_t tap = 0; tap < taps; tap += 2) {
      __m256i a = prt_load(input + offsets[tap]);
      __m256i b = prt_load(input + offsets[tap + 1]);
      low = _mm256_add_epi32(low, _mm256_madd_epi16(_mm256_unpacklo_epi16(a, b), weights[tap]));
      high =
          _mm256_add_epi32(high, _mm256_madd_epi16(_mm256_unpackhi_epi16(a, b), weights[tap + 1]));
    }
    __m128i bytes = prt_narrow(prt_rescale8(low, &block->rescalers[0], mode),
                               prt_rescale8(high, &block->rescalers[1], mode), &range);
    prt_store_bytes(tile.output + tile.output_offsets[pixel], bytes, tile.channels);
  }
}

PRT_AVX2 static void run_depthwise(const prt_tile *tile) {
  prt_rescale_mode mode = ((const header *)tile->block)->mode;
  if (mode == PRT_RESCALE_ANY) {
    depthwise(tile, tile->runs, PRT_RESCALE_ANY);
  } else if (tile->runs != 10) {
    depthwise(tile, tile->runs, PRT_RESCALE_SMALL);
  } else if (mode == PRT_RESCALE_SMALL) {
    depthwise(tile, 10, PRT_RESCALE_SMALL);
  } else {
    depthwise(tile, 10, PRT_RESCALE_POSITIVE);
  }
}

#define COMMON                                                                                  \
  .input_bytes = 2, .group = 2, .lanes = LANES, .header_bytes = sizeof(header), .stage = widen, \
  .write_header = write_header

const prt_tiling prt_avx2_conv_s8 = {COMMON, .weight_bytes = 2, .narrow_lanes = 8, .rows = ROWS,
                                     .run = run_conv};
const prt_tiling prt_avx2_depthwise_s8 = {COMMON, .weight_bytes = 2, .rows = 1,
                                          .channel_of_lane = interleaved_channels,
                                          .run = run_depthwise};

#endif
