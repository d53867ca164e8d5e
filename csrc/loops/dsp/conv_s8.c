// A plain convolution as a matrix product, two pixels by two channels at a time. The scratch holds
// both columns as int16, in groups of four values: the even ones of each pixel, then the odd ones.
#include "registers.h"
// Only after that.
#include "dsp.h"

#if PRT_HAS_DSP
#include "../columns.h"
#include "pairs.h"

typedef uint32_t __attribute__((may_alias)) pair;
typedef int16_t __attribute__((may_alias)) half;

// Writes `count` values of a column from index `at` on. A step of 0 repeats four values.
PRT_ALWAYS_INLINE void widen(pair *column, uint32_t at, const int8_t *values, uint32_t step,
                             uint32_t count, int32_t offset) {
  if ((at | count) % 4 == 0) {
    const uint32_t offsets = prt_pair_of(offset);
    pair *to = column + at;
    for (pair *end = to + count; to != end; to += 4, values += 4 * step) {
      uint32_t word = prt_load_four(values);
      to[0] = prt_even_plus(word, offsets);
      to[2] = prt_odd_plus(word, offsets);
    }
    return;
  }
  // The distances from each value of a group to the next, in bytes: 8, -6, 8 and 6.
  const uint32_t turn = at % 4 * 8;
  uint32_t jumps = 0x0608FA08U >> turn | 0x0608FA08U << (-turn & 31);
  char *to = (char *)(column + (at & ~3U)) + (at & 1) * 8 + (at & 2);
  for (; count; count--, values += step) {
    *(half *)to = (int16_t)(*values + offset);
    to += (int8_t)jumps;
    jumps = jumps >> 8 | jumps << 24;
  }
}

PRT_NEVER_INLINE void gather_at_edge(const prt_conv *conv, const prt_cursor *at, pair *column) {
  const uint32_t depth = (uint32_t)conv->input_channels;
  const int32_t offset = prt_input_offset(conv);
  const uint32_t padding = (uint8_t)conv->input_zero_point * 0x01010101U;
  const int32_t left = at->x * conv->x.stride - conv->x.padding;
  const int32_t run =
      conv->x.dilation == 1 && left >= 0 && left + conv->x.taps <= conv->x.input ? conv->x.taps : 1;
  const uint32_t count = (uint32_t)run * depth;
  uint32_t done = 0;
  for (int32_t row = 0; row < conv->y.taps; row++) {
    int32_t y = at->y * conv->y.stride - conv->y.padding + row * conv->y.dilation;
    for (int32_t tap = 0; tap < conv->x.taps; tap += run, done += count) {
      int32_t x = left + tap * conv->x.dilation;
      if ((uint32_t)y >= (uint32_t)conv->y.input || (uint32_t)x >= (uint32_t)conv->x.input) {
        widen(column, done, (const int8_t *)&padding, 0, count, offset);
      } else {
        uint32_t pixel = (uint32_t)((at->batch * conv->y.input + y) * conv->x.input + x);
        widen(column, done, (const int8_t *)conv->input + pixel * depth, 1, count, offset);
      }
    }
  }
}

PRT_NEVER_INLINE void gather(const prt_conv *conv, prt_cursor *at, pair *column) {
  const int32_t top = at->y * conv->y.stride - conv->y.padding;
  const int32_t left = at->x * conv->x.stride - conv->x.padding;
  if ((top | left) < 0 || (conv->y.dilation | conv->x.dilation) != 1 ||
      top + conv->y.taps > conv->y.input || left + conv->x.taps > conv->x.input) {
    gather_at_edge(conv, at, column);
  } else {
    const int32_t depth = conv->input_channels;
    const int32_t offset = prt_input_offset(conv);
    const int32_t line = conv->x.input * depth;
    const uint32_t count = (uint32_t)(conv->x.taps * depth);
    const uint32_t length = count * (uint32_t)conv->y.taps;
    const int8_t *row =
        (const int8_t *)conv->input + (at->batch * conv->y.input + top) * line + left * depth;
    for (uint32_t done = 0;; row += line) {
      widen(column, done, row, 1, count, offset);
      done += count;
      if (done == length) break;
    }
  }
  prt_advance(conv, at);
}

// clang-format off
#define MULTIPLY(rotation)                 \
  "ldrd %[x], %[y], [%[columns]], #8\n"    \
  "sxtb16 %[t], %[v4]" rotation "\n"       \
  "smlad %[a0], %[x], %[t], %[a0]\n"       \
  "smlad %[a1], %[y], %[t], %[a1]\n"       \
  "sxtb16 %[t], %[w4]" rotation "\n"       \
  "smlad %[b0], %[x], %[t], %[b0]\n"       \
  "smlad %[b1], %[y], %[t], %[b1]\n"
#define MULTIPLY_GROUP MULTIPLY("") MULTIPLY(", ror #8")
#define NEXT_GROUP "ldr %[v4], [%[v]], #4\n ldr %[w4], [%[w]], #4\n" MULTIPLY_GROUP
#define SUMS_AND_TEMPORARIES                                                          \
  [a0] "+r"(a0), [a1] "+r"(a1), [b0] "+r"(b0), [b1] "+r"(b1), [columns] "+r"(columns), \
  [x] "=&r"(x), [y] "=&r"(y), [t] "=&r"(t)
#define GROUP_OPERANDS \
  SUMS_AND_TEMPORARIES, [v] "+r"(v), [w] "+r"(w), [v4] "=&r"(v4), [w4] "=&r"(w4)
// clang-format on

// What stays the same from one pair of channels to the next.
typedef struct product {
  const pair *columns;
  const int8_t *weights;
  const int32_t *bias;
  const prt_scale *scales;
  int32_t scale_step;
  int32_t zero_point;
  int32_t length;
  int32_t channels;
  ptrdiff_t second_pixel;  // how far its output is from the first's
} product;

PRT_ALWAYS_INLINE void store(int8_t *output, ptrdiff_t second_pixel, const prt_scale *at,
                             int32_t zero_point, int32_t first, int32_t second) {
  const prt_scale scale = *at;
  if (prt_is_usual(scale)) {
    output[second_pixel] = prt_narrow_usual(second, prt_factor_of(scale), prt_nudge_of(zero_point));
    output[0] = prt_narrow_usual(first, prt_factor_of(scale), prt_nudge_of(zero_point));
  } else {
    output[second_pixel] = prt_narrow_any(second, at, zero_point);
    output[0] = prt_narrow_any(first, at, zero_point);
  }
}

// The number of channels is even. `shares` is NULL, or has what the weights' zero point adds to
// each pixel's sums.
PRT_ALWAYS_INLINE void multiply_with(const product *given, int8_t *output, const int32_t *shares) {
  const product p = *given;
  const int8_t *w = p.weights;
  const int32_t *bias = p.bias;
  const prt_scale *scales = p.scales;
  const uint32_t rest = (uint32_t)p.length % 4;
  for (const int8_t *end = output + p.channels; output != end; output += 2) {
    int32_t a0 = 0;
    int32_t b0 = 0;
    if (bias) {
      a0 = *bias++;
      b0 = *bias++;
    }
    int32_t a1 = a0;
    int32_t b1 = b0;
    if (shares) {
      a0 = prt_wrapping_add(a0, shares[0]);
      b0 = prt_wrapping_add(b0, shares[0]);
      a1 = prt_wrapping_add(a1, shares[1]);
      b1 = prt_wrapping_add(b1, shares[1]);
    }
    const int8_t *v = w;
    w += p.length;
    const pair *columns = p.columns;
    uint32_t x, y, t, v4, w4;  // NOLINT(readability-isolate-declaration)
                               // Two groups a turn. An odd number of them starts half way.
#if PRT_HAS_13_REGISTERS
    uint32_t turns = (uint32_t)p.length / 4 + 1;
    __asm__(
        "lsrs %[turns], #1\n bcc 2f\n"
        "1:" NEXT_GROUP "2:" NEXT_GROUP "subs %[turns], #1\n bne 1b"
        : SUMS_AND_TEMPORARIES, [v] "+r"(v), [w] "+r"(w), [turns] "+r"(turns), [v4] "=&r"(v4),
          [w4] "=&r"(w4)
        :
        : "cc", "memory");
#else
    uint32_t turns = ((uint32_t)p.length / 4 + 1) / 2;
    if (p.length & 4) goto half_way;
    do {
      __asm__(NEXT_GROUP : GROUP_OPERANDS : : "memory");
    half_way:
      __asm__(NEXT_GROUP : GROUP_OPERANDS : : "memory");
    } while (--turns);
#endif
    if (__builtin_expect(rest != 0, 0)) {
      // The word that ends with the weights, so that nothing is read past them.
      w += rest;
      v4 = prt_load_four(v + rest - 4) >> (32 - 8 * rest);
      w4 = prt_load_four(w - 4) >> (32 - 8 * rest);
      __asm__(MULTIPLY_GROUP : SUMS_AND_TEMPORARIES : [v4] "r"(v4), [w4] "r"(w4) : "memory");
    }
    store(output, p.second_pixel, scales, p.zero_point, a0, a1);
    scales += p.scale_step;
    store(output + 1, p.second_pixel, scales, p.zero_point, b0, b1);
    scales += p.scale_step;
  }
}

PRT_NEVER_INLINE void multiply(const product *given, int8_t *output) {
  multiply_with(given, output, NULL);
}

PRT_NEVER_INLINE void multiply_asymmetric(const product *given, int8_t *output,
                                          const int32_t *shares) {
  if (!shares) __builtin_unreachable();
  multiply_with(given, output, shares);
}

static uint32_t total_of(const pair *column, int32_t length) {
  uint32_t total = 0;
  for (const pair *end = column + (length & ~3); column != end; column += 4) {
    __asm__("smlad %0, %1, %3, %0\n smlad %0, %2, %3, %0"
            : "+&r"(total)
            : "r"(column[0]), "r"(column[2]), "r"(prt_pair_of(1)));
  }
  for (int32_t i = 0; i < length % 4; i++) {
    const int32_t value = ((const half *)(column + 2 * (i % 2)))[i / 2];
    total += (uint32_t)value;
  }
  return total;
}

bool prt_dsp_takes_asymmetric_conv(const prt_conv *conv, bool has_scratch) {
  return has_scratch && conv->kind == PRT_CONV_PLAIN && conv->groups == 1 && conv->scales &&
         conv->output_channels >= 2 && prt_column_length(conv) >= 4;
}

bool prt_dsp_takes_conv(const prt_conv *conv, bool has_scratch) {
  return !conv->weight_zero_point && prt_dsp_takes_asymmetric_conv(conv, has_scratch);
}

PRT_ALWAYS_INLINE void run(const prt_conv *conv, void *scratch, bool asymmetric) {
  const int32_t pixels = prt_output_pixels(conv);
  const int32_t channels = conv->output_channels;
  const int32_t length = prt_column_length(conv);
  const bool gathers = !prt_is_matrix_product(conv);
  product p = {scratch,      conv->weights,    conv->bias,
               conv->scales, conv->scale_step, conv->range.zero_point,
               length,       channels & ~1,    channels};
  // An odd last channel is paired with the one before it.
  product last = p;
  last.weights += (channels - 2) * length;
  last.bias = p.bias ? p.bias + channels - 2 : NULL;
  last.scales += (channels - 2) * p.scale_step;
  last.channels = 2;
  prt_cursor at = {0};
  for (int32_t first = 0, count; first < pixels; first += count) {
    count = prt_min(2, pixels - first);
    for (int32_t i = 0; i < count; i++) {
      if (gathers) {
        gather(conv, &at, (pair *)scratch + i);
      } else {
        widen((pair *)scratch + i, 0, (const int8_t *)conv->input + (first + i) * length, 1,
              (uint32_t)length, prt_input_offset(conv));
      }
    }
    // With one pixel left, its results overwrite those of the stale second column.
    if (count == 1) p.second_pixel = last.second_pixel = 0;
    int8_t *output = (int8_t *)conv->output + first * channels;
    if (asymmetric) {
      int32_t shares[2] = {0};
      for (int32_t i = 0; i < count; i++)
        shares[i] = prt_share_of_total(conv, total_of((const pair *)scratch + i, length));
      multiply_asymmetric(&p, output, shares);
      if (channels % 2) multiply_asymmetric(&last, output + channels - 2, shares);
    } else {
      multiply(&p, output);
      if (channels % 2) multiply(&last, output + channels - 2);
    }
  }
  prt_apply_bounds(conv->output, pixels * channels, &conv->range);
}

void prt_dsp_conv_s8(const prt_conv *conv, void *scratch) { run(conv, scratch, false); }

void prt_dsp_conv_s8_asymmetric(const prt_conv *conv, void *scratch) { run(conv, scratch, true); }
#endif
