// float32 convolutions. The bias comes last, so that fusing it changes no result.
#include "avx2.h"

#if PRT_HAS_AVX2
#include "rescale.h"

enum { LANES = 16, ROWS = 6, HEADER_BYTES = LANES * sizeof(float) };

static void write_header(void *to, const prt_block_channels *channels) {
  memcpy(to, channels->bias.real, HEADER_BYTES);
}

// The bounds come first, so that a NaN stays one.
PRT_AVX2_INLINE void store(uint8_t *to, __m256 sums, __m256 low, __m256 high, int32_t count) {
  sums = _mm256_min_ps(high, _mm256_max_ps(low, sums));
  if (count >= 8) {
    _mm256_storeu_ps((float *)to, sums);
    return;
  }
  __m128i part = _mm_castps_si128(_mm256_castps256_ps128(sums));
  prt_store_bytes(to, part, 4 * prt_min(count, 4));
  if (count > 4)
    prt_store_bytes(to + 16, _mm_castps_si128(_mm256_extractf128_ps(sums, 1)), 4 * (count - 4));
}

PRT_AVX2_INLINE void multiply(const prt_tile *tile, int32_t first, int rows, int vectors,
                              bool whole) {
  const float *bias = (const float *)tile->block;
  const float *weights = bias + LANES;
  __m256 sums[ROWS][2];
  ptrdiff_t pixels[ROWS];
  PRT_UNROLL
  for (int row = 0; row < rows; row++) {
    pixels[row] = tile->input_offsets[first + row];
    PRT_UNROLL
    for (int v = 0; v < vectors; v++) sums[row][v] = _mm256_setzero_ps();
  }
  for (int32_t run = 0; run < tile->runs; run++) {
    const uint8_t *input = tile->input + tile->run_offsets[run];
    const uint8_t *end = input + (ptrdiff_t)tile->steps * 4;
    _Pragma("GCC unroll 2") do {
      PRT_UNROLL
      for (int row = 0; row < rows; row++) {
        __m256 value = _mm256_broadcast_ss((const float *)(input + pixels[row]));
        PRT_UNROLL
        for (int v = 0; v < vectors; v++) {
          sums[row][v] = _mm256_fmadd_ps(value, _mm256_load_ps(weights + 8 * v), sums[row][v]);
        }
      }
      weights += 8 * vectors;
      input += 4;
    }
    while (input != end);
  }
  const __m256 low = _mm256_set1_ps(tile->bounds.low);
  const __m256 high = _mm256_set1_ps(tile->bounds.high);
  uint8_t *const output = tile->output;
  const int32_t *offsets = tile->output_offsets + first;
  const int32_t channels = whole ? 8 * vectors : tile->channels;
  PRT_UNROLL
  for (int row = 0; row < rows; row++) {
    uint8_t *pixel = output + offsets[row];
    PRT_UNROLL
    for (int v = 0; v < vectors; v++) {
      store(pixel + 32 * v, _mm256_add_ps(sums[row][v], _mm256_load_ps(bias + 8 * v)), low, high,
            channels - 8 * v);
    }
  }
}

PRT_AVX2_INLINE void conv(const prt_tile *tile, int vectors, bool whole) {
  int32_t done = 0;
  // Fewer than four rows cannot keep both multipliers busy, so the end is split evenly.
  for (int32_t left = tile->pixels; left >= ROWS && left != 8 && left != 9 && left != 14;
       left -= ROWS, done += ROWS)
    multiply(tile, done, ROWS, vectors, whole);
  for (int32_t left = tile->pixels - done; left >= 5 && left != 8; left -= 5, done += 5)
    multiply(tile, done, 5, vectors, whole);
  for (; tile->pixels - done >= 4; done += 4) multiply(tile, done, 4, vectors, whole);
  for (; tile->pixels - done >= 2; done += 2) multiply(tile, done, 2, vectors, whole);
  if (done < tile->pixels) multiply(tile, done, 1, vectors, whole);
}

PRT_AVX2 static void run_conv(const prt_tile *tile) {
  if (tile->channels == LANES) {
    conv(tile, 2, true);
  } else if (tile->channels > 8) {
    conv(tile, 2, false);
  } else {
    conv(tile, 1, false);
  }
}

// Two sums for each pixel halve the wait, and the CPU overlaps one pixel with the next.
PRT_AVX2_INLINE void depthwise(const prt_tile *given, int32_t taps, bool hold_taps) {
  enum { HELD = 9 };
  const prt_tile tile = *given;
  const __m256 *weights = (const __m256 *)(tile.block + HEADER_BYTES);
  const __m256 bias = _mm256_load_ps((const float *)tile.block);
  const __m256 low = _mm256_set1_ps(tile.bounds.low);
  const __m256 high = _mm256_set1_ps(tile.bounds.high);
  __m256 held[HELD];
  ptrdiff_t offsets[HELD];
  const int held_taps = hold_taps ? HELD : 0;
  PRT_UNROLL
  for (int tap = 0; tap < held_taps; tap++) {
    held[tap] = weights[tap];
    offsets[tap] = tile.run_offsets[tap];
  }
  for (int32_t pixel = 0; pixel < tile.pixels; pixel++) {
    const uint8_t *input = tile.input + tile.input_offsets[pixel];
    __m256 sum = _mm256_setzero_ps();
    __m256 other = _mm256_setzero_ps();
    _Pragma("GCC unroll 9") for (int32_t tap = 0; tap < taps; tap++) {
      __m256 values = _mm256_loadu_ps(
          (const float *)(input + (hold_taps ? offsets[tap] : tile.run_offsets[tap])));
      __m256 next = _mm256_fmadd_ps(values, hold_taps ? held[tap] : weights[tap], sum);
      sum = other;
      other = next;
    }
    store(tile.output + tile.output_offsets[pixel], _mm256_add_ps(_mm256_add_ps(sum, other), bias),
          low, high, hold_taps ? 8 : tile.channels);
  }
}

PRT_AVX2 static void run_depthwise(const prt_tile *tile) {
  if (tile->runs == 9 && tile->channels == 8) {
    depthwise(tile, 9, true);
  } else {
    depthwise(tile, tile->runs, false);
  }
}

#define COMMON                                                                   \
  .input_bytes = 4, .weight_bytes = 4, .group = 1, .header_bytes = HEADER_BYTES, \
  .write_header = write_header

const prt_tiling prt_avx2_conv_f32 = {COMMON, .lanes = LANES, .narrow_lanes = 8, .rows = ROWS,
                                      .run = run_conv};
const prt_tiling prt_avx2_depthwise_f32 = {COMMON, .lanes = 8, .rows = 1, .run = run_depthwise};

#endif
