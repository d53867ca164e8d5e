// Tiled convolutions. For int8, the dot product takes unsigned inputs, so they are staged plus 128.
// Weights with a zero point do not fit a byte, and then both sides are widened to 16 bits.
#include "avx512.h"

#if PRT_HAS_AVX512
#include "rescale.h"

enum { LANES = 32, NARROW_LANES = 16, ROWS = 8, FEW_ROWS = 4 };

typedef enum element { BYTES, WORDS, FLOATS } element;

typedef struct header {
  __m512i bias[2];
  prt_rescaler rescalers[2];
  prt_rescale_mode mode;
} header;

enum { FLOAT_HEADER_BYTES = LANES * sizeof(float) };

// Otherwise AVX2 does the same in as many steps.
bool prt_avx512_fills_lanes(const prt_conv *conv, bool has_scratch) {
  (void)has_scratch;
  if (conv->kind != PRT_CONV_DEPTHWISE) return conv->output_channels / conv->groups > 8;
  return conv->output_channels * prt_merged_pixels(conv, LANES) > NARROW_LANES;
}

PRT_AVX512 static void write_header(void *to, const prt_block_channels *channels) {
  bool positive = channels->range.low >= channels->range.zero_point;
  bool small = true;
  for (int lane = 0; lane < channels->lanes; lane++) {
    const int64_t bias = channels->bias.integer[lane];
    const prt_scale scale = channels->scales[lane];
    positive &= scale.shift < 0 || !scale.multiplier;
    small &= prt_is_small(channels->most_product + (bias < 0 ? -bias : bias), scale);
  }
  header *made = to;
  made->mode = positive ? PRT_RESCALE_POSITIVE : small ? PRT_RESCALE_SMALL : PRT_RESCALE_ANY;
  for (int v = 0; v < 2; v++) {
    made->bias[v] = _mm512_loadu_si512(channels->bias.integer + 16 * v);
    made->rescalers[v] = prt_load_scales(channels->scales + 16 * v, 16, made->mode);
  }
}

static void write_float_header(void *to, const prt_block_channels *channels) {
  memcpy(to, channels->bias.real, FLOAT_HEADER_BYTES);
}

PRT_AVX512 static void make_unsigned(void *to, const void *from, size_t count) {
  const __m512i signs = _mm512_set1_epi8(INT8_MIN);
  const int8_t *input = from;
  uint8_t *output = to;
  for (; count > 64; count -= 64, input += 64, output += 64)
    _mm512_storeu_si512(output, _mm512_xor_si512(_mm512_loadu_si512(input), signs));
  const __m512i last = _mm512_maskz_loadu_epi8(prt_first_bits((ptrdiff_t)count), input);
  _mm512_storeu_si512(output, _mm512_xor_si512(last, signs));
}

PRT_AVX512 static void widen(void *to, const void *from, size_t count) {
  const int8_t *input = from;
  int16_t *output = to;
  for (; count > 32; count -= 32, input += 32, output += 32)
    _mm512_storeu_si512(output, _mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)input)));
  const __m256i last = _mm256_maskz_loadu_epi8((__mmask32)prt_first_bits((ptrdiff_t)count), input);
  _mm512_storeu_si512(output, _mm512_cvtepi8_epi16(last));
}

// `sums` is [pixel][vector], and `offsets` has each pixel's place in the output.
PRT_AVX512_INLINE void finish_s8(const prt_tile *tile, const __m512i *sums, const int32_t *offsets,
                                 int rows, int vectors, prt_rescale_mode mode) {
  const header *block = (const header *)tile->block;
  const prt_rescaler rescalers[2] = {block->rescalers[0], block->rescalers[1]};
  const prt_range_vectors range = prt_spread_range(tile->range);
  const __mmask32 kept = (__mmask32)prt_first_bits(tile->channels);
  PRT_UNROLL
  for (int row = 0; row < rows; row += 4 / vectors) {
    __m512i four[4];
    PRT_UNROLL
    for (int i = 0; i < 4; i++)
      four[i] = prt_rescale16(sums[row * vectors + i], &rescalers[i % vectors], mode);
    const __m512i bytes = prt_narrow_in_order(four, &range);
    if (vectors == 2) {
      _mm256_mask_storeu_epi8(tile->output + offsets[row], kept, _mm512_castsi512_si256(bytes));
      _mm256_mask_storeu_epi8(tile->output + offsets[row + 1], kept,
                              _mm512_extracti64x4_epi64(bytes, 1));
      continue;
    }
    const __m128i pixels[4] = {_mm512_castsi512_si128(bytes), _mm512_extracti32x4_epi32(bytes, 1),
                               _mm512_extracti32x4_epi32(bytes, 2),
                               _mm512_extracti32x4_epi32(bytes, 3)};
    PRT_UNROLL
    for (int i = 0; i < 4; i++)
      _mm_mask_storeu_epi8(tile->output + offsets[row + i], (__mmask16)kept, pixels[i]);
  }
}

// The bias comes last, so that fusing it changes no result. The bounds come first, so that a NaN
// stays one.
PRT_AVX512_INLINE void finish_f32(const prt_tile *tile, const __m512i *sums, const int32_t *offsets,
                                  int rows, int vectors) {
  const __m512 bias[2] = {_mm512_load_ps(tile->block), _mm512_load_ps(tile->block + 64)};
  const __m512 low = _mm512_set1_ps(tile->bounds.low);
  const __m512 high = _mm512_set1_ps(tile->bounds.high);
  const uint64_t kept = prt_first_bits(tile->channels);
  PRT_UNROLL
  for (int row = 0; row < rows; row++) {
    PRT_UNROLL
    for (int v = 0; v < vectors; v++) {
      const __m512 sum = _mm512_add_ps(_mm512_castsi512_ps(sums[row * vectors + v]), bias[v]);
      _mm512_mask_storeu_ps(tile->output + offsets[row] + 64 * v, (__mmask16)(kept >> 16 * v),
                            _mm512_min_ps(high, _mm512_max_ps(low, sum)));
    }
  }
}

PRT_AVX512_INLINE __m512i add_products(__m512i sums, __m512i inputs, __m512i weights,
                                       element type) {
  if (type == BYTES) return prt_dot_bytes(sums, inputs, weights);
  if (type == WORDS) return prt_dot_words(sums, inputs, weights);
  __asm__("vfmadd231ps %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
  return sums;
}

PRT_AVX512_INLINE void multiply(const prt_tile *tile, const int32_t *inputs, const int32_t *outputs,
                                int rows, int vectors, element type) {
  const header *block = (const header *)tile->block;
  const uint8_t *weights = tile->block + (type == FLOATS ? FLOAT_HEADER_BYTES : sizeof(header));
  __m512i sums[2 * ROWS];
  ptrdiff_t pixels[ROWS];
  PRT_UNROLL
  for (int row = 0; row < rows; row++) {
    pixels[row] = inputs[row];
    PRT_UNROLL
    for (int v = 0; v < vectors; v++)
      sums[row * vectors + v] = type == FLOATS ? _mm512_setzero_si512() : block->bias[v];
  }
  for (int32_t run = 0; run < tile->runs; run++) {
    const uint8_t *input = tile->input + tile->run_offsets[run];
    const uint8_t *end = input + (ptrdiff_t)tile->steps * 4;
    do {
      __m512i factors[2];
      PRT_UNROLL
      for (int v = 0; v < vectors; v++, weights += 64) factors[v] = _mm512_load_si512(weights);
      PRT_UNROLL
      for (int row = 0; row < rows; row++) {
        int32_t bits;
        memcpy(&bits, input + pixels[row], sizeof bits);
        PRT_UNROLL
        for (int v = 0; v < vectors; v++) {
          sums[row * vectors + v] =
              add_products(sums[row * vectors + v], _mm512_set1_epi32(bits), factors[v], type);
        }
      }
      input += 4;
    } while (input != end);
  }
  if (type == FLOATS) {
    finish_f32(tile, sums, outputs, rows, vectors);
  } else if (block->mode == PRT_RESCALE_POSITIVE) {
    finish_s8(tile, sums, outputs, rows, vectors, PRT_RESCALE_POSITIVE);
  } else if (block->mode == PRT_RESCALE_SMALL) {
    finish_s8(tile, sums, outputs, rows, vectors, PRT_RESCALE_SMALL);
  } else {
    finish_s8(tile, sums, outputs, rows, vectors, PRT_RESCALE_ANY);
  }
}

PRT_AVX512_INLINE void conv(const prt_tile *tile, int vectors, element type) {
  int32_t last[2][ROWS];
  for (int32_t first = 0; first < tile->pixels; first += ROWS) {
    const int32_t left = tile->pixels - first;
    const int32_t *inputs = tile->input_offsets + first;
    const int32_t *outputs = tile->output_offsets + first;
    if (left < ROWS) {
      // Past the last pixel, that one is done again.
      for (int row = 0; row < ROWS; row++) {
        last[0][row] = inputs[prt_min(row, left - 1)];
        last[1][row] = outputs[prt_min(row, left - 1)];
      }
      inputs = last[0];
      outputs = last[1];
    }
    if (left > FEW_ROWS) {
      multiply(tile, inputs, outputs, ROWS, vectors, type);
    } else {
      multiply(tile, inputs, outputs, FEW_ROWS, vectors, type);
    }
  }
}

PRT_AVX512_INLINE void run_conv(const prt_tile *given, element type) {
  const prt_tile tile = *given;
  if (tile.channels > NARROW_LANES) {
    conv(&tile, 2, type);
  } else {
    conv(&tile, 1, type);
  }
}

PRT_AVX512 static void run_bytes(const prt_tile *tile) { run_conv(tile, BYTES); }
PRT_AVX512 static void run_words(const prt_tile *tile) { run_conv(tile, WORDS); }
PRT_AVX512 static void run_floats(const prt_tile *tile) { run_conv(tile, FLOATS); }

// Interleaving two taps' inputs gives pairs for the low four of every eight channels, then the
// high.
static const uint8_t interleaved_channels[LANES] = {0,  1,  2,  3,  8,  9,  10, 11, 16, 17, 18,
                                                    19, 24, 25, 26, 27, 4,  5,  6,  7,  12, 13,
                                                    14, 15, 20, 21, 22, 23, 28, 29, 30, 31};

enum { HELD_TAPS = 10 };

// Two pixels at a time. A window of 3x3 is `held`, with its weights in registers.
PRT_AVX512_INLINE void depthwise(const prt_tile *given, bool held, prt_rescale_mode mode) {
  const prt_tile tile = *given;
  const header block = *(const header *)tile.block;
  const __m512i *weights = (const __m512i *)(tile.block + sizeof block);
  const prt_range_vectors range = prt_spread_range(tile.range);
  const __mmask32 kept = (__mmask32)prt_first_bits(tile.channels);
  const int32_t held_taps = held ? HELD_TAPS : 0;
  const int32_t taps = held ? HELD_TAPS : tile.runs;
  __m512i held_weights[HELD_TAPS];
  int32_t held_offsets[HELD_TAPS];
  PRT_UNROLL
  for (int tap = 0; tap < held_taps; tap++) {
    held_weights[tap] = weights[tap];
    held_offsets[tap] = tile.run_offsets[tap];
  }
  const int32_t *offsets = held ? held_offsets : tile.run_offsets;
  if (held) weights = held_weights;
  for (int32_t first = 0; first < tile.pixels; first += 2) {
    const int32_t second = prt_min(first + 1, tile.pixels - 1);
    const uint8_t *inputs[2] = {tile.input + tile.input_offsets[first],
                                tile.input + tile.input_offsets[second]};
    __m512i sums[4] = {block.bias[0], block.bias[1], block.bias[0], block.bias[1]};
    _Pragma("GCC unroll 5") for (int32_t tap = 0; tap < taps; tap += 2) {
      PRT_UNROLL
      for (int i = 0; i < 4; i += 2) {
        __m512i a = _mm512_loadu_si512(inputs[i / 2] + offsets[tap]);
        __m512i b = _mm512_loadu_si512(inputs[i / 2] + offsets[tap + 1]);
        // Keeps the compiler from loading them once for each use.
        __asm__("" : "+v"(a), "+v"(b));
        sums[i] = prt_dot_words(sums[i], _mm512_unpacklo_epi16(a, b), weights[tap]);
        sums[i + 1] = prt_dot_words(sums[i + 1], _mm512_unpackhi_epi16(a, b), weights[tap + 1]);
      }
    }
    PRT_UNROLL
    for (int i = 0; i < 4; i++) sums[i] = prt_rescale16(sums[i], &block.rescalers[i % 2], mode);
    const __m512i bytes = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7),
                                                   prt_narrow(sums, &range));
    _mm256_mask_storeu_epi8(tile.output + tile.output_offsets[first], kept,
                            _mm512_castsi512_si256(bytes));
    _mm256_mask_storeu_epi8(tile.output + tile.output_offsets[second], kept,
                            _mm512_extracti64x4_epi64(bytes, 1));
  }
}

PRT_AVX512_INLINE void depthwise_in_mode(const prt_tile *tile, prt_rescale_mode mode) {
  if (tile->runs == HELD_TAPS) {
    depthwise(tile, true, mode);
  } else {
    depthwise(tile, false, mode);
  }
}

PRT_AVX512 static void run_depthwise(const prt_tile *tile) {
  const prt_rescale_mode mode = ((const header *)tile->block)->mode;
  if (mode == PRT_RESCALE_POSITIVE) depthwise_in_mode(tile, PRT_RESCALE_POSITIVE);
  if (mode == PRT_RESCALE_SMALL) depthwise_in_mode(tile, PRT_RESCALE_SMALL);
  if (mode == PRT_RESCALE_ANY) depthwise(tile, false, PRT_RESCALE_ANY);
}

#define BLOCKS .lanes = LANES, .narrow_lanes = NARROW_LANES, .rows = ROWS
#define INTEGERS .header_bytes = sizeof(header), .write_header = write_header
#define WIDENED INTEGERS, .input_bytes = 2, .weight_bytes = 2, .group = 2, .stage = widen

const prt_tiling prt_avx512_conv_s8 = {BLOCKS,
                                       INTEGERS,
                                       .input_bytes = 1,
                                       .weight_bytes = 1,
                                       .group = 4,
                                       .input_offset = 128,
                                       .stage = make_unsigned,
                                       .run = run_bytes};
const prt_tiling prt_avx512_conv_s8_asymmetric = {BLOCKS, WIDENED, .run = run_words};
const prt_tiling prt_avx512_depthwise_s8 = {WIDENED, .lanes = LANES, .rows = 2,
                                            .channel_of_lane = interleaved_channels,
                                            .run = run_depthwise};
const prt_tiling prt_avx512_conv_f32 = {BLOCKS,
                                        .input_bytes = 4,
                                        .weight_bytes = 4,
                                        .group = 1,
                                        .header_bytes = FLOAT_HEADER_BYTES,
                                        .write_header = write_float_header,
                                        .run = run_floats};

#endif
