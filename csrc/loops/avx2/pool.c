// Pooling, with each window's result held in registers.
#include "avx2.h"

#if PRT_HAS_AVX2
#include <float.h>

#include "../patch.h"
#include "../portable/portable.h"
#include "floats.h"

enum { MOST_VECTORS = 4 };

// `count` neighbouring outputs. They fill `vectors`, or else a part of one.
PRT_AVX2_INLINE void pool_floats(const prt_pool2d *pool, prt_patch p, const float *input,
                                 float *output, int vectors, int32_t count) {
  const ptrdiff_t channels = pool->channels;
  __m256 results[MOST_VECTORS];
  PRT_UNROLL
  for (int v = 0; v < vectors; v++) results[v] = _mm256_set1_ps(pool->average ? 0 : -FLT_MAX);
  for (ptrdiff_t y = 0; y < p.height; y++) {
    for (ptrdiff_t x = 0; x < p.width; x++) {
      const float *pixel = input + (y * pool->x.input + x) * channels;
      PRT_UNROLL
      for (int v = 0; v < vectors; v++) {
        const __m256 next = prt_load_floats(pixel + 8 * v, count);
        results[v] =
            pool->average ? _mm256_add_ps(results[v], next) : _mm256_max_ps(next, results[v]);
      }
    }
  }
  PRT_UNROLL
  for (int v = 0; v < vectors; v++) {
    if (pool->average)
      results[v] = _mm256_div_ps(results[v], _mm256_set1_ps((float)(p.height * p.width)));
    prt_store_floats(output + 8 * v, prt_bounded(results[v], pool->bounds), count);
  }
}

PRT_AVX2_INLINE void pixels_f32(const prt_pool2d *pool, prt_patch p, ptrdiff_t at, int32_t pixels) {
  const float *input = (const float *)pool->input + p.first;
  float *output = (float *)pool->output + at;
  int32_t left = pixels * pool->channels;
  for (; left >= 32; left -= 32, input += 32, output += 32)
    pool_floats(pool, p, input, output, 4, 32);
  if (left >= 24) {
    pool_floats(pool, p, input, output, 3, 24);
  } else if (left >= 16) {
    pool_floats(pool, p, input, output, 2, 16);
  } else if (left >= 8) {
    pool_floats(pool, p, input, output, 1, 8);
  }
  if (left % 8) pool_floats(pool, p, input + (left & ~7), output + (left & ~7), 1, left & 7);
}

// The maxima of 8 or 16 channels at a time. The last step overlaps the one before.
PRT_AVX2_INLINE void pixels_s8(const prt_pool2d *pool, prt_patch p, ptrdiff_t at, int32_t pixels,
                               int32_t step) {
  const ptrdiff_t channels = pool->channels;
  for (int32_t left = pixels * pool->channels; left > 0; left -= step) {
    const ptrdiff_t first = pixels * channels - prt_max(left, step);
    const int8_t *input = (const int8_t *)pool->input + p.first + first;
    __m128i largest = _mm_set1_epi8((char)pool->range.low);
    for (ptrdiff_t y = 0; y < p.height; y++) {
      for (ptrdiff_t x = 0; x < p.width; x++) {
        const __m128i *next = (const __m128i *)(input + (y * pool->x.input + x) * channels);
        largest = _mm_max_epi8(largest, step == 16 ? _mm_loadu_si128(next) : _mm_loadl_epi64(next));
      }
    }
    prt_store_bytes((uint8_t *)pool->output + at + first,
                    _mm_min_epi8(largest, _mm_set1_epi8((char)pool->range.high)), step);
  }
}

typedef enum work { FLOAT_MAXIMA, FLOAT_AVERAGES, EIGHT_BYTES, SIXTEEN_BYTES } work;

PRT_AVX2_INLINE void run(prt_pool2d pool, work kind) {
  pool.average = kind == FLOAT_AVERAGES;
  ptrdiff_t at = 0;
  for (int32_t batch = 0; batch < pool.batches; batch++) {
    for (int32_t y = 0; y < pool.y.output; y++) {
      prt_patch p;
      const int32_t row = batch * pool.y.input + prt_clip_window(&pool.y, y, &p.height);
      for (int32_t x = 0, pixels; x < pool.x.output; x += pixels, at += pixels * pool.channels) {
        p.first = (row * pool.x.input + prt_clip_window(&pool.x, x, &p.width)) * pool.channels;
        // With a stride of 1, the pixels whose windows are whole are like one with more channels.
        pixels = pool.x.stride == 1 && p.width == pool.x.taps
                     ? prt_min(pool.x.output, pool.x.input + pool.x.padding - pool.x.taps + 1) - x
                     : 1;
        if (kind == FLOAT_MAXIMA || kind == FLOAT_AVERAGES) {
          pixels_f32(&pool, p, at, pixels);
        } else {
          pixels_s8(&pool, p, at, pixels, kind == EIGHT_BYTES ? 8 : 16);
        }
      }
    }
  }
}

PRT_AVX2 void prt_avx2_pool_f32(const prt_pool2d *pool) {
  if (pool->average) {
    run(*pool, FLOAT_AVERAGES);
  } else {
    run(*pool, FLOAT_MAXIMA);
  }
}

PRT_AVX2 void prt_avx2_pool_s8(const prt_pool2d *pool) {
  if (pool->average || pool->channels < 8) {
    prt_pool_s8_portable(pool);
  } else if (pool->channels < 16) {
    run(*pool, EIGHT_BYTES);
  } else {
    run(*pool, SIXTEEN_BYTES);
  }
}

#endif
