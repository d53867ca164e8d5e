// A matrix times a vector, four channels at a time.
#include "dsp.h"

#if PRT_HAS_DSP
#include "../columns.h"
#include "../row_sums.h"
#include "pairs.h"

// clang-format off
#define ROW(address, sum)                            \
  "ldr %[four], " address "\n"                       \
  "sxtb16 %[t], %[four]\n"                           \
  "sxtb16 %[four], %[four], ror #8\n"                \
  "smlad %[" sum "], %[t], %[even], %[" sum "]\n"    \
  "smlad %[" sum "], %[four], %[odd], %[" sum "]\n"
// clang-format on

// Four values of the input, and of each of four rows, which start at v, v + length, w and w +
// length.
PRT_ALWAYS_INLINE void step(const int8_t **x, const int8_t **v, const int8_t **w, int32_t length,
                            uint32_t offsets, int32_t sums[4]) {
  uint32_t even, odd, four, t;  // NOLINT(readability-isolate-declaration)
  // clang-format off
  __asm__("ldr %[odd], [%[x]], #4\n"
          "sxtab16 %[even], %[offsets], %[odd]\n"
          "sxtab16 %[odd], %[offsets], %[odd], ror #8"
          : [x] "+r"(*x), [even] "=&r"(even), [odd] "=&r"(odd)
          : [offsets] "r"(offsets)
          : "memory");
  // A statement of its own, so that neither needs more registers than any flags leave.
  __asm__(ROW("[%[v], %[length]]", "s1") ROW("[%[v]], #4", "s0")
          ROW("[%[w], %[length]]", "s3") ROW("[%[w]], #4", "s2")
          : [s0] "+r"(sums[0]), [s1] "+r"(sums[1]), [s2] "+r"(sums[2]), [s3] "+r"(sums[3]),
            [v] "+r"(*v), [w] "+r"(*w), [four] "=&r"(four), [t] "=&r"(t)
          : [length] "r"(length), [even] "r"(even), [odd] "r"(odd)
          : "memory");
  // clang-format on
}

PRT_NEVER_INLINE void add_products(const int8_t *x, const int8_t *v, int32_t length,
                                   uint32_t offsets, int32_t totals[4]) {
  int32_t sums[4] = {totals[0], totals[1], totals[2], totals[3]};
  const int8_t *w = v + 2 * length;
  for (const int8_t *end = x + (length & ~15); x != end;) {
    step(&x, &v, &w, length, offsets, sums);
    step(&x, &v, &w, length, offsets, sums);
    step(&x, &v, &w, length, offsets, sums);
    step(&x, &v, &w, length, offsets, sums);
  }
  for (const int8_t *end = x + (length & 12); x != end;) step(&x, &v, &w, length, offsets, sums);
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) totals[i] = sums[i];
}

bool prt_dsp_takes_asymmetric_dense(const prt_conv *conv, bool has_scratch) {
  (void)has_scratch;
  return prt_is_one_row(conv) && conv->scales && conv->output_channels >= 4;
}

bool prt_dsp_takes_dense(const prt_conv *conv, bool has_scratch) {
  return !conv->weight_zero_point && prt_dsp_takes_asymmetric_dense(conv, has_scratch);
}

// `share` is what the weights' zero point adds to every sum.
PRT_ALWAYS_INLINE void run(const prt_conv *conv, int32_t share) {
  const int32_t length = conv->input_channels;
  const int32_t offset = prt_input_offset(conv);
  const int8_t *input = conv->input;
  for (int32_t left = conv->output_channels; left > 0; left -= 4) {
    // The last four may overlap those before.
    const int32_t first = conv->output_channels - prt_max(left, 4);
    const int8_t *weights = (const int8_t *)conv->weights + first * length;
    int32_t sums[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
      sums[i] = prt_wrapping_add(conv->bias ? ((const int32_t *)conv->bias)[first + i] : 0, share);
    add_products(input, weights, length, prt_pair_of(offset), sums);
    for (int32_t at = length & ~3; at < length; at++) {
      for (int i = 0; i < 4; i++)
        sums[i] = prt_wrapping_add(sums[i], (input[at] + offset) * weights[i * length + at]);
    }
    const prt_scale *scale = conv->scales + first * conv->scale_step;
    int8_t *output = (int8_t *)conv->output + first;
    const int32_t zero_point = conv->range.zero_point;
    if (!conv->scale_step && prt_is_usual(*scale)) {
      const prt_factor factor = prt_factor_of(*scale);
#pragma GCC unroll 4
      for (int i = 0; i < 4; i++)
        output[i] = prt_narrow_usual(sums[i], factor, prt_nudge_of(zero_point));
    } else {
      for (int i = 0; i < 4; i++)
        output[i] = prt_narrow(sums[i], scale + i * conv->scale_step, zero_point);
    }
  }
  prt_apply_bounds(conv->output, conv->output_channels, &conv->range);
}

void prt_dsp_dense_s8(const prt_conv *conv, void *scratch) {
  (void)scratch;
  run(conv, 0);
}

void prt_dsp_dense_s8_asymmetric(const prt_conv *conv, void *scratch) {
  (void)scratch;
  run(conv, prt_share_of_column(conv, conv->input, conv->input_channels));
}

int32_t prt_dsp_sum_rows(const prt_row_sums *work) {
  const int32_t length = work->depth;
  const int32_t offset = -work->zero_point;
  int32_t row = 0;
  for (; work->rows - row >= 4; row += 4) {
    const int8_t *weights = work->weights + row * length;
    int32_t *sums = work->sums + row;
    sums[0] = sums[1] = sums[2] = sums[3] = 0;
    add_products(work->vector, weights, length, prt_pair_of(offset), sums);
    for (int32_t at = length & ~3; at < length; at++) {
      const int32_t value = work->vector[at] + offset;
      for (int i = 0; i < 4; i++)
        sums[i] = prt_wrapping_add(sums[i], value * weights[i * length + at]);
    }
  }
  return row;
}
#endif
