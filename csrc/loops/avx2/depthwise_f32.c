// Depthwise float32 convolutions on the input and the weights as they are stored. There is too
// little arithmetic to repay staging, and neighbouring outputs share their loads.
#include "avx2.h"

#if PRT_HAS_AVX2
#include "../portable/window.h"
#include "floats.h"

enum { MOST_PIXELS = 8, MOST_UNROLLED_TAPS = 5 };

bool prt_avx2_takes_depthwise_f32(const prt_conv *conv, bool has_scratch) {
  (void)has_scratch;
  const int32_t multiplier = conv->output_channels / conv->groups;
  return !conv->overlapped && conv->output_channels >= 8 &&
         (multiplier == 1 || (8 % prt_max(multiplier, 1) == 0 && conv->output_channels % 8 == 0));
}

// Constants, for which code is unrolled. With no `taps`, the window along a row can be any.
typedef struct form {
  int taps;
  int stride;
  bool multiplied;  // each input channel has several outputs
} form;

// One row of the output, and the rows of its window that are inside the image.
typedef struct band {
  const float *input;
  const float *weights;
  float *output;
  int32_t rows;
  ptrdiff_t input_row_step;
} band;

// The inputs of eight output channels, where there is a depth multiplier.
typedef struct repetition {
  __m256i read;
  __m256i sources;
} repetition;

PRT_AVX2_INLINE __m256 load(const float *from, form f, const repetition *repeat) {
  if (!f.multiplied) return _mm256_loadu_ps(from);
  return _mm256_permutevar8x32_ps(_mm256_maskload_ps(from, repeat->read), repeat->sources);
}

// Adds one row of taps to `pixels` sums, whose first window starts at the input's column `left`.
PRT_AVX2_INLINE void add_row(__m256 *sums, int pixels, const prt_conv *conv, form f, bool at_edge,
                             const float *input, int32_t left, const float *weights,
                             const repetition *repeat) {
  const ptrdiff_t input_step = conv->input_channels;
  const ptrdiff_t weights_step = conv->output_channels;
  for (int32_t tap = 0; !f.taps && tap < conv->x.taps; tap++) {
    const __m256 weight = _mm256_loadu_ps(weights + tap * weights_step);
    PRT_UNROLL
    for (int pixel = 0; pixel < pixels; pixel++) {
      const int32_t x = left + pixel * conv->x.stride + tap * conv->x.dilation;
      if (at_edge && (uint32_t)x >= (uint32_t)conv->x.input) continue;
      sums[pixel] = _mm256_fmadd_ps(load(input + x * input_step, f, repeat), weight, sums[pixel]);
    }
  }
  if (!f.taps) return;
  __m256 held[MOST_UNROLLED_TAPS];
  PRT_UNROLL
  for (int tap = 0; tap < f.taps; tap++) held[tap] = _mm256_loadu_ps(weights + tap * weights_step);
  const int columns = (pixels - 1) * f.stride + f.taps;
  ptrdiff_t at = left * input_step;
  _Pragma("GCC unroll 20") for (int column = 0; column < columns; column++, at += input_step) {
    // Keeps the compiler from holding every column's offset, for which there are no registers.
    __asm__("" : "+r"(at));
    if (at_edge && (size_t)at >= (size_t)(conv->x.input * input_step)) continue;
    __m256 values = load(input + at, f, repeat);
    __asm__("" : "+x"(values));
    PRT_UNROLL
    for (int tap = 0; tap < f.taps; tap++) {
      const int pixel = (column - tap) / f.stride;
      if (column >= tap && (column - tap) % f.stride == 0 && pixel < pixels)
        sums[pixel] = _mm256_fmadd_ps(values, held[tap], sums[pixel]);
    }
  }
}

// All channels of `pixels` outputs, from the column `first` on.
PRT_AVX2_INLINE void run_pixels(const prt_conv *conv, const band *row, form f, int32_t first,
                                int pixels, bool at_edge) {
  const ptrdiff_t channels = conv->output_channels;
  const int32_t left = first * conv->x.stride - conv->x.padding;
  const int shift = f.multiplied ? __builtin_ctz((unsigned)(channels / conv->groups)) : 0;
  const repetition repeat = {prt_first_lanes(8 >> shift),
                             _mm256_srli_epi32(prt_lane_numbers(), shift)};
  for (ptrdiff_t next = 0; next < channels; next += 8) {
    // The last vector overlaps the one before.
    const ptrdiff_t channel = next < channels - 8 ? next : channels - 8;
    __m256 sums[MOST_PIXELS];
    PRT_UNROLL
    for (int pixel = 0; pixel < pixels; pixel++) sums[pixel] = _mm256_setzero_ps();
    for (ptrdiff_t y = 0; y < row->rows; y++) {
      add_row(sums, pixels, conv, f, at_edge,
              row->input + y * row->input_row_step + (channel >> shift), left,
              row->weights + y * conv->x.taps * channels + channel, &repeat);
    }
    const __m256 bias =
        conv->bias ? _mm256_loadu_ps((const float *)conv->bias + channel) : _mm256_setzero_ps();
    float *output = row->output + first * channels + channel;
    PRT_UNROLL
    for (int pixel = 0; pixel < pixels; pixel++) {
      _mm256_storeu_ps(output + pixel * channels,
                       prt_bounded(_mm256_add_ps(sums[pixel], bias), conv->bounds));
    }
  }
}

PRT_AVX2_INLINE void run_row(const prt_conv *conv, const band *row, form f) {
  const prt_axis *x = &conv->x;
  int32_t done = 0;
  for (; x->output - done >= MOST_PIXELS; done += MOST_PIXELS) {
    const int32_t left = done * x->stride - x->padding;
    const int32_t right = left + (MOST_PIXELS - 1) * x->stride + (x->taps - 1) * x->dilation;
    if (left >= 0 && right < x->input) {
      run_pixels(conv, row, f, done, MOST_PIXELS, false);
    } else {
      run_pixels(conv, row, f, done, MOST_PIXELS, true);
    }
  }
  for (; x->output - done >= 6; done += 6) run_pixels(conv, row, f, done, 6, true);
  for (; x->output - done >= 4; done += 4) run_pixels(conv, row, f, done, 4, true);
  for (; x->output - done >= 3; done += 3) run_pixels(conv, row, f, done, 3, true);
  for (; done < x->output; done++) run_pixels(conv, row, f, done, 1, true);
}

typedef void (*row_loop)(const prt_conv *conv, const band *row);

// The copies tell the compiler that no store changes them.
#define DEFINE_ROW_LOOP(name, ...)                                    \
  PRT_AVX2 static void name(const prt_conv *given, const band *row) { \
    const prt_conv conv = *given;                                     \
    const band copy = *row;                                           \
    run_row(&conv, &copy, (form){__VA_ARGS__});                       \
  }

DEFINE_ROW_LOOP(three_taps, .taps = 3, .stride = 1)
DEFINE_ROW_LOOP(three_taps_halving, .taps = 3, .stride = 2)
DEFINE_ROW_LOOP(three_taps_multiplied, .taps = 3, .stride = 1, .multiplied = true)
DEFINE_ROW_LOOP(five_taps, .taps = 5, .stride = 1)
DEFINE_ROW_LOOP(any_taps, .multiplied = false)
DEFINE_ROW_LOOP(any_taps_multiplied, .multiplied = true)

static row_loop choose(const prt_conv *conv) {
  const int32_t taps = conv->x.dilation == 1 ? conv->x.taps : 0;
  const int32_t stride = conv->x.stride;
  if (conv->output_channels != conv->input_channels)
    return taps == 3 && stride == 1 ? three_taps_multiplied : any_taps_multiplied;
  if (taps == 3 && stride <= 2) return stride == 1 ? three_taps : three_taps_halving;
  return taps == 5 && stride == 1 ? five_taps : any_taps;
}

void prt_avx2_direct_depthwise_f32(const prt_conv *conv, void *scratch) {
  (void)scratch;
  const row_loop loop = choose(conv);
  const ptrdiff_t input_row = (ptrdiff_t)conv->x.input * conv->input_channels;
  band row = {.output = conv->output, .input_row_step = input_row * conv->y.dilation};
  for (ptrdiff_t batch = 0; batch < conv->batches; batch++) {
    for (int32_t y = 0; y < conv->y.output; y++) {
      const prt_span span = prt_span_of(&conv->y, y);
      row.rows = span.taps;
      row.input =
          (const float *)conv->input + (batch * conv->y.input + span.first_input) * input_row;
      row.weights = (const float *)conv->weights +
                    (ptrdiff_t)span.first_tap * conv->x.taps * conv->output_channels;
      loop(conv, &row);
      row.output += (ptrdiff_t)conv->x.output * conv->output_channels;
    }
  }
}

#endif
