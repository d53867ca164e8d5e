// float32 convolutions. The bias comes last, so that fusing it changes no result.
#include "avx2.h"

#if PRT_HAS_AVX2
#include "floats.h"

enum { LANES = 16, ROWS = 6, NARROW_ROWS = 8, HEADER_BYTES = LANES * sizeof(float) };

static void write_header(void *to, const prt_block_channels *channels) {
  memcpy(to, channels->bias.real, HEADER_BYTES);
}

PRT_AVX2_INLINE void multiply(const prt_tile *tile, int32_t first, int rows, int vectors,
                              bool whole) {
  const float *bias = (const float *)tile->block;
  const float *weights = bias + LANES;
  __m256 sums[NARROW_ROWS][2];
  ptrdiff_t pixels[NARROW_ROWS];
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
  const prt_range_f32 bounds = tile->bounds;
  uint8_t *const output = tile->output;
  const int32_t *offsets = tile->output_offsets + first;
  const int32_t channels = whole ? 8 * vectors : tile->channels;
  PRT_UNROLL
  for (int row = 0; row < rows; row++) {
    uint8_t *pixel = output + offsets[row];
    PRT_UNROLL
    for (int v = 0; v < vectors; v++) {
      const __m256 sum = _mm256_add_ps(sums[row][v], _mm256_load_ps(bias + 8 * v));
      prt_store_floats(pixel + 32 * v, prt_bounded(sum, bounds), channels - 8 * v);
    }
  }
}

PRT_AVX2_INLINE void conv(const prt_tile *tile, int vectors, bool whole) {
  int32_t done = 0;
  for (; vectors == 1 && tile->pixels - done >= NARROW_ROWS; done += NARROW_ROWS)
    multiply(tile, done, NARROW_ROWS, vectors, whole);
  // Fewer than four rows cannot keep both multipliers busy, so the end is split evenly.
  for (int32_t left = tile->pixels - done; left >= ROWS && left != 8 && left != 9 && left != 14;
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
  } else if (tile->channels == 8) {
    conv(tile, 1, true);
  } else {
    conv(tile, 1, false);
  }
}

// With few output channels the lanes would be mostly empty, so they lie along the inputs instead.
bool prt_avx2_has_few_outputs(const prt_conv *conv, bool has_scratch) {
  enum { STEPS_TO_FINISH = 4 };
  (void)has_scratch;
  const int64_t channels = conv->output_channels / conv->groups;
  const int64_t together = conv->groups == 1 && conv->x.dilation == 1 ? conv->x.taps : 1;
  const int64_t length = together * (conv->input_channels / conv->groups);
  const int64_t runs = (int64_t)conv->y.taps * conv->x.taps / prt_max((int32_t)together, 1);
  return channels < 8 && channels * (runs * ((length + 7) / 8) + STEPS_TO_FINISH) < runs * length;
}

// One channel, of eight pixels at a time. Past the last pixel, that one is done again.
PRT_AVX2 static void run_dot_products(const prt_tile *given) {
  const prt_tile tile = *given;
  const ptrdiff_t whole_bytes = (ptrdiff_t)(tile.run_length / 8) * 32;
  const __m256i rest = prt_first_lanes(tile.run_length % 8);
  for (int32_t first = 0; first < tile.pixels; first += 8) {
    const int32_t count = prt_min(8, tile.pixels - first);
    const __m256 *weights = (const __m256 *)(tile.block + HEADER_BYTES);
    const uint8_t *pixels[8];
    __m256 sums[8];
    PRT_UNROLL
    for (int i = 0; i < 8; i++) {
      pixels[i] = tile.input + tile.input_offsets[first + prt_min(i, count - 1)];
      sums[i] = _mm256_setzero_ps();
    }
    for (int32_t run = 0; run < tile.runs; run++) {
      ptrdiff_t at = tile.run_offsets[run];
      for (const ptrdiff_t end = at + whole_bytes; at < end; at += 32, weights++) {
        PRT_UNROLL
        for (int i = 0; i < 8; i++) {
          const __m256 values = _mm256_loadu_ps((const float *)(pixels[i] + at));
          sums[i] = _mm256_fmadd_ps(values, *weights, sums[i]);
        }
      }
      if (tile.run_length % 8 == 0) continue;
      PRT_UNROLL
      for (int i = 0; i < 8; i++) {
        const __m256 values = _mm256_maskload_ps((const float *)(pixels[i] + at), rest);
        sums[i] = _mm256_fmadd_ps(values, *weights, sums[i]);
      }
      weights++;
    }
    const __m256 bias = _mm256_broadcast_ss((const float *)tile.block);
    float results[8];
    _mm256_storeu_ps(results,
                     prt_bounded(_mm256_add_ps(prt_totals(sums, false), bias), tile.bounds));
    for (int32_t i = 0; i < count; i++)
      *(float *)(tile.output + tile.output_offsets[first + i]) = results[i];
  }
}

// Two sums for each pixel halve the wait, and the CPU overlaps one pixel with the next.
PRT_AVX2_INLINE void depthwise(const prt_tile *given, int32_t taps, bool hold_taps) {
  enum { HELD = 9 };
  const prt_tile tile = *given;
  const __m256 *weights = (const __m256 *)(tile.block + HEADER_BYTES);
  const __m256 bias = _mm256_load_ps((const float *)tile.block);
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
    sum = _mm256_add_ps(_mm256_add_ps(sum, other), bias);
    prt_store_floats(tile.output + tile.output_offsets[pixel], prt_bounded(sum, tile.bounds),
                     hold_taps ? 8 : tile.channels);
  }
}

PRT_AVX2 static void run_depthwise(const prt_tile *tile) {
  if (tile->runs == 9 && tile->channels == 8) {
    depthwise(tile, 9, true);
  } else {
    depthwise(tile, tile->runs, false);
  }
}

#define COMMON \
  .input_bytes = 4, .weight_bytes = 4, .header_bytes = HEADER_BYTES, .write_header = write_header

const prt_tiling prt_avx2_conv_f32 = {
    COMMON, .group = 1, .lanes = LANES, .narrow_lanes = 8, .rows = ROWS, .run = run_conv};
const prt_tiling prt_avx2_few_outputs_f32 = {COMMON, .group = 8, .lanes = 1, .rows = 8,
                                             .run = run_dot_products};
const prt_tiling prt_avx2_depthwise_f32 = {COMMON, .group = 1, .lanes = 8, .rows = 1,
                                           .run = run_depthwise};

#endif
