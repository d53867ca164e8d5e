// A matrix times one vector. Each weight is used once, so packing would cost more than it saves:
// these loops read eight stored rows side by side.
#include "avx2.h"

#if PRT_HAS_AVX2
#include "../row_sums.h"
#include "floats.h"

enum { ROWS = 8, STEP_BYTES = 32 };

bool prt_avx2_takes_dense(const prt_conv *conv, bool has_scratch) {
  (void)has_scratch;
  return prt_is_one_row(conv) && conv->output_channels >= ROWS &&
         conv->input_channels >= (conv->quantized ? STEP_BYTES : STEP_BYTES / 4) &&
         (!conv->quantized || (conv->scales && !conv->weight_zero_point));
}

// The last step overlaps the one before, and this keeps only its last `bytes`.
PRT_AVX2_INLINE __m256i last_bytes(int32_t bytes) {
  const __m256i positions = _mm256_setr_epi64x(0x18191A1B1C1D1E1F, 0x1011121314151617,
                                               0x08090A0B0C0D0E0F, 0x0001020304050607);
  return _mm256_cmpgt_epi8(_mm256_set1_epi8((char)bytes), positions);
}

// Each weight goes to the high byte of a 16-bit lane, which takes no shuffle and makes the sums 256
// times too large. So many steps still fit 32 bits.
enum { MOST_STEPS = 8, MOST_GROUPS = 32 };

// Part of the input, less its zero point, as the even and the odd values of each step. After a ReLU
// none is negative, and they are held as low and high nibbles instead.
typedef struct stretch {
  __m256i values[MOST_STEPS][2];
  int32_t starts[MOST_STEPS];
  int32_t steps;
  bool nibbles;
} stretch;

PRT_AVX2_INLINE void read_stretch(stretch *part, const prt_conv *conv, int32_t done) {
  const __m256i zero_point =
      _mm256_set1_epi16((int16_t)(conv->folded ? 0 : conv->input_zero_point));
  part->nibbles = !conv->folded && conv->input_zero_point == INT8_MIN;
  int32_t step = 0;
  for (int32_t left = conv->input_channels - done; left > 0 && step < MOST_STEPS;
       left -= STEP_BYTES, step++) {
    part->starts[step] = conv->input_channels - prt_max(left, STEP_BYTES);
    __m256i values = prt_load((const int8_t *)conv->input + part->starts[step]);
    if (left < STEP_BYTES)
      values =
          _mm256_blendv_epi8(_mm256_packs_epi16(zero_point, zero_point), values, last_bytes(left));
    if (part->nibbles) {
      const __m256i low_nibbles = _mm256_set1_epi8(15);
      values = _mm256_xor_si256(values, _mm256_set1_epi8(INT8_MIN));
      part->values[step][0] = _mm256_and_si256(values, low_nibbles);
      part->values[step][1] = _mm256_and_si256(_mm256_srli_epi16(values, 4), low_nibbles);
      continue;
    }
    part->values[step][0] =
        _mm256_sub_epi16(_mm256_srai_epi16(_mm256_slli_epi16(values, 8), 8), zero_point);
    part->values[step][1] = _mm256_sub_epi16(_mm256_srai_epi16(values, 8), zero_point);
  }
  part->steps = step;
}

PRT_AVX2_INLINE __m256i multiply_s8(const stretch *part, const int8_t *weights, ptrdiff_t depth) {
  const __m256i high_bytes = _mm256_set1_epi16(-256);
  __m256 sums[ROWS];
  PRT_UNROLL
  for (int row = 0; row < ROWS; row++) sums[row] = _mm256_setzero_ps();
  for (int32_t step = 0; step < part->steps; step++) {
    const int8_t *column = weights + part->starts[step];
    PRT_UNROLL
    for (int row = 0; row < ROWS; row++) {
      __m256i pairs = prt_load(column + row * depth);
      __asm__("" : "+x"(pairs));
      __m256i products = _mm256_add_epi32(
          _mm256_madd_epi16(_mm256_slli_epi16(pairs, 8), part->values[step][0]),
          _mm256_madd_epi16(_mm256_and_si256(pairs, high_bytes), part->values[step][1]));
      sums[row] = prt_add_lanes(sums[row], _mm256_castsi256_ps(products), true);
    }
  }
  return _mm256_srai_epi32(_mm256_castps_si256(prt_totals(sums, true)), 8);
}

// The 8-bit multiply-add cannot saturate on nibbles, and a whole stretch of its results fits 16
// bits.
PRT_AVX2_INLINE __m256i multiply_nibbles(const stretch *part, const int8_t *weights,
                                         ptrdiff_t depth) {
  enum { AT_ONCE = 4 };
  __m256 sums[ROWS];
  PRT_UNROLL
  for (int first = 0; first < ROWS; first += AT_ONCE) {
    __m256i low[AT_ONCE];
    __m256i high[AT_ONCE];
    PRT_UNROLL
    for (int row = 0; row < AT_ONCE; row++) low[row] = high[row] = _mm256_setzero_si256();
    for (int32_t step = 0; step < part->steps; step++) {
      PRT_UNROLL
      for (int row = 0; row < AT_ONCE; row++) {
        __m256i bytes = prt_load(weights + (first + row) * depth + part->starts[step]);
        __asm__("" : "+x"(bytes));
        low[row] = _mm256_add_epi16(low[row], _mm256_maddubs_epi16(part->values[step][0], bytes));
        high[row] = _mm256_add_epi16(high[row], _mm256_maddubs_epi16(part->values[step][1], bytes));
      }
    }
    PRT_UNROLL
    for (int row = 0; row < AT_ONCE; row++) {
      sums[first + row] = _mm256_castsi256_ps(
          _mm256_add_epi32(_mm256_madd_epi16(low[row], _mm256_set1_epi16(1)),
                           _mm256_madd_epi16(high[row], _mm256_set1_epi16(16))));
    }
  }
  return _mm256_castps_si256(prt_totals(sums, true));
}

// PRT_RESCALE_ANY reads only these four fields.
PRT_AVX2_INLINE void set_rescaler(prt_rescaler *rescaler, const prt_scale *scales, int32_t step) {
  int64_t one;
  memcpy(&one, scales, sizeof one);
  __m256 low = _mm256_castsi256_ps(step ? prt_load(scales) : _mm256_set1_epi64x(one));
  __m256 high = step ? _mm256_castsi256_ps(prt_load(scales + 4)) : low;
  __m256i multipliers =
      _mm256_permute4x64_epi64(_mm256_castps_si256(_mm256_shuffle_ps(low, high, 0x88)), 0xD8);
  __m256i shifts =
      _mm256_permute4x64_epi64(_mm256_castps_si256(_mm256_shuffle_ps(low, high, 0xDD)), 0xD8);
  __m256i left = _mm256_max_epi32(shifts, _mm256_setzero_si256());
  _mm256_store_si256((__m256i *)rescaler->left, _mm256_add_epi32(left, _mm256_set1_epi32(1)));
  _mm256_store_si256((__m256i *)rescaler->right, _mm256_sub_epi32(left, shifts));
  _mm256_store_si256((__m256i *)rescaler->even_multipliers, multipliers);
  _mm256_store_si256((__m256i *)rescaler->odd_multipliers, _mm256_srli_epi64(multipliers, 32));
}

PRT_AVX2 void prt_avx2_dense_s8(const prt_conv *given, void *scratch) {
  (void)scratch;
  const prt_conv conv = *given;
  const ptrdiff_t depth = conv.input_channels;
  const prt_range_vectors range = prt_spread_range(conv.range);
  prt_rescaler rescaler;
  set_rescaler(&rescaler, conv.scales, 0);
  for (int32_t left = conv.output_channels; left > 0;) {
    __m256i sums[MOST_GROUPS];
    ptrdiff_t firsts[MOST_GROUPS];
    int32_t groups = 0;
    for (; left > 0 && groups < MOST_GROUPS; left -= ROWS, groups++) {
      firsts[groups] = conv.output_channels - prt_max(left, ROWS);
      sums[groups] = conv.bias ? prt_load((const int32_t *)conv.bias + firsts[groups])
                               : _mm256_setzero_si256();
    }
    for (ptrdiff_t done = 0; done < depth; done += MOST_STEPS * STEP_BYTES) {
      stretch part;
      read_stretch(&part, &conv, (int32_t)done);
      for (int32_t i = 0; i < groups; i++) {
        const int8_t *rows = (const int8_t *)conv.weights + firsts[i] * depth;
        sums[i] = _mm256_add_epi32(sums[i], part.nibbles ? multiply_nibbles(&part, rows, depth)
                                                         : multiply_s8(&part, rows, depth));
      }
    }
    for (int32_t i = 0; i < groups; i++) {
      if (conv.scale_step) set_rescaler(&rescaler, conv.scales + firsts[i], 1);
      __m256i values = prt_rescale8(sums[i], &rescaler, PRT_RESCALE_ANY);
      prt_store_bytes((uint8_t *)conv.output + firsts[i],
                      prt_narrow_in_order(values, values, &range), ROWS);
    }
  }
}

PRT_AVX2_INLINE __m256 eight_weights(const void *weights, ptrdiff_t at, bool compact) {
  if (!compact) return _mm256_loadu_ps((const float *)weights + at);
  const __m128i bytes = _mm_loadl_epi64((const __m128i *)((const int8_t *)weights + at));
  return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(bytes));
}

// The input times eight rows of weights, from the row `first` on.
PRT_AVX2_INLINE __m256 multiply_f32(const prt_conv *conv, const void *weights, ptrdiff_t first,
                                    bool compact) {
  const ptrdiff_t depth = conv->input_channels;
  const float *input = conv->input;
  __m256 sums[ROWS] = {0};
  for (ptrdiff_t done = 0; depth - done >= 8; done += 8) {
    __m256 values = _mm256_loadu_ps(input + done);
    PRT_UNROLL
    for (int row = 0; row < ROWS; row++) {
      sums[row] = _mm256_fmadd_ps(
          values, eight_weights(weights, (first + row) * depth + done, compact), sums[row]);
    }
  }
  if (depth % 8) {
    __m256 values = _mm256_loadu_ps(input + depth - 8);
    __m256 fresh = _mm256_castsi256_ps(last_bytes((int32_t)(depth % 8 * 4)));
    PRT_UNROLL
    for (int row = 0; row < ROWS; row++) {
      __m256 last = eight_weights(weights, (first + row + 1) * depth - 8, compact);
      sums[row] = _mm256_add_ps(sums[row], _mm256_and_ps(_mm256_mul_ps(values, last), fresh));
    }
  }
  return prt_totals(sums, false);
}

PRT_AVX2_INLINE void finish_f32(const prt_conv *conv, ptrdiff_t first, __m256 sums) {
  if (conv->bias) sums = _mm256_add_ps(sums, _mm256_loadu_ps((const float *)conv->bias + first));
  _mm256_storeu_ps((float *)conv->output + first, prt_bounded(sums, conv->bounds));
}

PRT_AVX2 void prt_avx2_dense_f32(const prt_conv *given, void *scratch) {
  (void)scratch;
  const prt_conv conv = *given;
  for (int32_t left = conv.output_channels; left > 0; left -= ROWS) {
    ptrdiff_t first = conv.output_channels - prt_max(left, ROWS);
    finish_f32(&conv, first, multiply_f32(&conv, conv.weights, first, false));
  }
}

// Such a layer waits for memory, so widening its weights each time is quicker than reading floats.
PRT_AVX2 void prt_avx2_dense_f32_compact(const prt_conv *given,
                                         const prt_compact_weights *weights) {
  const prt_conv conv = *given;
  for (int32_t left = conv.output_channels; left > 0; left -= ROWS) {
    ptrdiff_t first = conv.output_channels - prt_max(left, ROWS);
    __m256 scales = weights->scale_step ? _mm256_loadu_ps(weights->scales + first)
                                        : _mm256_broadcast_ss(weights->scales);
    finish_f32(&conv, first,
               _mm256_mul_ps(multiply_f32(&conv, weights->values, first, true), scales));
  }
}

PRT_AVX2 int32_t prt_avx2_sum_rows(const prt_row_sums *work) {
  const ptrdiff_t depth = work->depth;
  prt_conv conv = {
      .input = work->vector, .input_channels = work->depth, .input_zero_point = work->zero_point};
  int32_t rows = work->rows;
  // A short vector is padded with zeros. A step then reads on into the next rows, so the last few
  // are left to the caller.
  int8_t padded[STEP_BYTES];
  if (depth < STEP_BYTES) {
    rows = depth ? rows - (STEP_BYTES - 1) / work->depth : 0;
    memset(padded, work->zero_point, sizeof padded);
    memcpy(padded, work->vector, (size_t)depth);
    conv.input = padded;
    conv.input_channels = STEP_BYTES;
  }
  if (rows < ROWS) return 0;
  for (ptrdiff_t done = 0; done < depth; done += MOST_STEPS * STEP_BYTES) {
    stretch part;
    read_stretch(&part, &conv, (int32_t)done);
    for (int32_t left = rows; left > 0; left -= ROWS) {
      const ptrdiff_t first = rows - prt_max(left, ROWS);
      const int8_t *weights = work->weights + first * depth;
      __m256i sums = part.nibbles ? multiply_nibbles(&part, weights, depth)
                                  : multiply_s8(&part, weights, depth);
      if (done) {
        // The last group may overlap the one before, whose sums are complete.
        sums = _mm256_and_si256(sums, last_bytes(4 * prt_min(left, ROWS)));
        sums = _mm256_add_epi32(sums, prt_load(work->sums + first));
      }
      _mm256_storeu_si256((__m256i *)(work->sums + first), sums);
    }
  }
  return rows;
}

#endif
