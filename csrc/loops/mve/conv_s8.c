// Convolutions as matrix products, four output channels at a time. The last four may overlap those
// before them.
#include "mve.h"

#if PRT_HAS_MVE
#include "../columns.h"
#include "../lead.h"
#include "rescale.h"

enum { MOST_PIXELS = PRT_VECTOR_PIXELS, SCRATCH_COLUMNS = 4 };

// `multiply` knows these offsets.
typedef struct product {
  int32_t bias[PRT_LANES];
  const int8_t *weights;
  int32_t length;
  const int8_t *columns;
  int32_t *sums;
  int32_t overshoot;  // how far whole vectors reach past a column
  const int32_t *sums_end;
} product;

// GCC must not guess from the body which registers and memory a call leaves alone, and nothing
// may add code to it.
#ifdef __clang__
#define ASSEMBLY __attribute__((naked, noinline, no_instrument_function, no_stack_protector))
#elif __has_attribute(no_stack_protector)
#define ASSEMBLY __attribute__((naked, noipa, no_instrument_function, no_stack_protector))
#else
#define ASSEMBLY \
  __attribute__((naked, noipa, no_instrument_function, optimize("no-stack-protector")))
#endif

// Four rows of weights times each column. GCC makes no tail-predicated loops from intrinsics.
// It leaves r9 alone, which a platform may reserve.
ASSEMBLY static void multiply(__attribute__((unused)) const product *job) {
  __asm__(
      "  push {r4-r8, r10, r11, lr}\n"
      "  ldr r12, [r0, #20]\n"
      "  ldrd r11, r10, [r0, #24]\n"
      "1:ldr r1, [r0, #16]\n"
      "  add r3, r1, r12\n"
      "  add r5, r3, r12\n"
      "  add r7, r5, r12\n"
      "  ldm r0, {r2, r4, r6, r8}\n"
      "  dlstp.8 lr, r12\n"
      "2:vldrb.8 q0, [r11], #16\n"
      "  vldrb.8 q1, [r1], #16\n"
      "  vmladava.s8 r2, q0, q1\n"
      "  vldrb.8 q1, [r3], #16\n"
      "  vmladava.s8 r4, q0, q1\n"
      "  vldrb.8 q1, [r5], #16\n"
      "  vmladava.s8 r6, q0, q1\n"
      "  vldrb.8 q1, [r7], #16\n"
      "  vmladava.s8 r8, q0, q1\n"
      "  letp lr, 2b\n"
      "  stm r10!, {r2, r4, r6, r8}\n"
      "  ldrd r1, r3, [r0, #32]\n"
      "  sub r11, r11, r1\n"
      "  cmp r10, r3\n"
      "  bne 1b\n"
      "  pop {r4-r8, r10, r11, pc}\n");
}

static void fold_bias(product *job, int32_t zero_point) {
  for (int32_t row = 0; row < PRT_LANES; row++) {
    const int8_t *weights = job->weights + row * job->length;
    int32_t sum = 0;
    int32_t done = 0;
    for (; job->length - done > 16; done += 16) sum = vaddvaq_s8(sum, vldrbq_s8(weights + done));
    sum = vaddvaq_s8(sum, vldrbq_z_s8(weights + done, vctp8q((uint32_t)(job->length - done))));
    job->bias[row] = (int32_t)((uint32_t)job->bias[row] - (uint32_t)sum * (uint32_t)zero_point);
  }
}

// What the weights' zero point adds to every sum of a column.
static int32_t share_of(const prt_conv *conv, const int8_t *column, int32_t length) {
  int32_t total = 0;
  int32_t done = 0;
  for (; length - done > 16; done += 16) total = vaddvaq_s8(total, vldrbq_s8(column + done));
  total = vaddvaq_s8(total, vldrbq_z_s8(column + done, vctp8q((uint32_t)(length - done))));
  return prt_share_of_total(conv,
                            (uint32_t)total - (uint32_t)length * (uint32_t)conv->input_zero_point);
}

// `shares` is NULL, or has room for one for each pixel.
PRT_MVE_INLINE void run_columns_with(const prt_conv *conv, const int8_t *columns, int32_t pixels,
                                     int8_t *output, int32_t *shares) {
  int32_t sums[MOST_PIXELS * PRT_LANES];
  const int32_t length = prt_column_length(conv);
  const int32_t channels = conv->output_channels;
  const bool must_fold = !conv->folded && conv->input_zero_point;
  product job;
  job.length = length;
  job.columns = columns;
  job.sums = sums;
  job.overshoot = -length & 15;
  job.sums_end = sums + pixels * PRT_LANES;
  for (int32_t i = 0; shares && i < pixels; i++)
    shares[i] = share_of(conv, columns + i * length, length);
  for (int32_t left = channels; left > 0; left -= PRT_LANES) {
    int32_t channel = channels - prt_max(left, PRT_LANES);
    job.weights = (const int8_t *)conv->weights + channel * length;
    vstrwq_s32(job.bias, prt_mve_bias_of(conv, channel));
    if (must_fold) fold_bias(&job, conv->input_zero_point);
    multiply(&job);
    for (int32_t i = 0; shares && i < pixels; i++)
      vstrwq_s32(sums + i * PRT_LANES, vaddq_n_s32(vldrwq_s32(sums + i * PRT_LANES), shares[i]));
    prt_mve_store(conv, channel, sums, pixels, output);
  }
}

typedef void (*column_loop)(const prt_conv *conv, const int8_t *columns, int32_t pixels,
                            int8_t *output);

static void symmetric_columns(const prt_conv *conv, const int8_t *columns, int32_t pixels,
                              int8_t *output) {
  run_columns_with(conv, columns, pixels, output, NULL);
}

static void asymmetric_columns(const prt_conv *conv, const int8_t *columns, int32_t pixels,
                               int8_t *output) {
  int32_t shares[MOST_PIXELS];
  run_columns_with(conv, columns, pixels, output, shares);
}

// These two return the end of what they wrote. A small C library's own go a byte at a time.
PRT_MVE_INLINE int8_t *copy(int8_t *to, const int8_t *from, int32_t bytes) {
  for (; bytes > 16; bytes -= 16, to += 16, from += 16) vstrbq_s8(to, vldrbq_s8(from));
  const mve_pred16_t rest = vctp8q((uint32_t)bytes);
  vstrbq_p_s8(to, vldrbq_z_s8(from, rest), rest);
  return to + bytes;
}

PRT_MVE_INLINE int8_t *fill(int8_t *to, int8x16_t values, int32_t bytes) {
  for (; bytes > 16; bytes -= 16, to += 16) vstrbq_s8(to, values);
  vstrbq_p_s8(to, values, vctp8q((uint32_t)bytes));
  return to + bytes;
}

// For a plain convolution with no dilation along x, where each row of the window is one copy.
static void gather_rows(const prt_conv *conv, prt_cursor at, int8_t *column) {
  const int8x16_t padding = vdupq_n_s8((int8_t)conv->input_zero_point);
  const int32_t depth = conv->input_channels;
  const int32_t left = at.x * conv->x.stride - conv->x.padding;
  const int32_t first = prt_max(left, 0);
  const int32_t inside = prt_min(left + conv->x.taps, conv->x.input) - first;
  const int32_t row_bytes = conv->x.taps * depth;
  const prt_axis axis = conv->y;
  int32_t y = at.y * axis.stride - axis.padding;
  if (inside < conv->x.taps || y < 0 || y + (axis.taps - 1) * axis.dilation >= axis.input)
    fill(column, padding, axis.taps * row_bytes);
  if (inside <= 0) return;
  const int32_t line = conv->x.input * depth;
  const int8_t *input = (const int8_t *)conv->input + at.batch * axis.input * line + first * depth;
  for (int32_t row = 0, to = (first - left) * depth; row < axis.taps;
       row++, y += axis.dilation, to += row_bytes) {
    if ((uint32_t)y < (uint32_t)axis.input) copy(column + to, input + y * line, inside * depth);
  }
}

// For any convolution. The taps that a transposed one skips count as padding.
static void gather_taps(const prt_conv *conv, prt_cursor at, int8_t *column) {
  const bool transposed = conv->kind == PRT_CONV_TRANSPOSED;
  const int32_t depth = conv->input_channels;
  fill(column, vdupq_n_s8((int8_t)conv->input_zero_point), prt_column_length(conv));
  for (int32_t row = 0; row < conv->y.taps; row++) {
    int32_t y = prt_source_of(&conv->y, transposed, at.y, row);
    for (int32_t tap = 0; y >= 0 && tap < conv->x.taps; tap++) {
      int32_t x = prt_source_of(&conv->x, transposed, at.x, tap);
      if (x < 0) continue;
      int32_t pixel = (at.batch * conv->y.input + y) * conv->x.input + x;
      copy(column + (row * conv->x.taps + tap) * depth, (const int8_t *)conv->input + pixel * depth,
           depth);
    }
  }
}

bool prt_mve_takes_asymmetric_conv(const prt_conv *conv, bool has_scratch) {
  return conv->groups == 1 && conv->scales && conv->input_channels &&
         conv->output_channels >= PRT_LANES && (has_scratch || prt_is_matrix_product(conv));
}

bool prt_mve_takes_conv(const prt_conv *conv, bool has_scratch) {
  return !conv->weight_zero_point && prt_mve_takes_asymmetric_conv(conv, has_scratch);
}

PRT_MVE_INLINE void run(const prt_conv *conv, void *scratch, column_loop run_columns) {
  const bool direct = prt_is_matrix_product(conv);
  const bool by_rows = conv->kind == PRT_CONV_PLAIN && conv->x.dilation == 1;
  const int32_t length = prt_column_length(conv);
  const int32_t pixels = prt_output_pixels(conv);
  prt_cursor at = {0, 0, 0};
  for (int32_t done = 0, count; done < pixels; done += count) {
    count = prt_min(pixels - done, direct ? MOST_PIXELS : SCRATCH_COLUMNS);
    if (direct) {
      // An output that runs into its input must stay behind the columns that are in use.
      uintptr_t gap = (uintptr_t)((const int8_t *)conv->input + done * length) -
                      (uintptr_t)((int8_t *)conv->output + done * conv->output_channels);
      if (gap < (uintptr_t)(count * conv->output_channels))
        count = prt_max((int32_t)gap / conv->output_channels, 1);
    }
    for (int32_t i = 0; !direct && i < count; i++, prt_advance(conv, &at))
      (by_rows ? gather_rows : gather_taps)(conv, at, (int8_t *)scratch + i * length);
    run_columns(conv, direct ? (const int8_t *)conv->input + done * length : scratch, count,
                (int8_t *)conv->output + done * conv->output_channels);
  }
}

void prt_mve_conv_s8(const prt_conv *conv, void *scratch) { run(conv, scratch, symmetric_columns); }

void prt_mve_conv_s8_asymmetric(const prt_conv *conv, void *scratch) {
  run(conv, scratch, asymmetric_columns);
}

#endif
