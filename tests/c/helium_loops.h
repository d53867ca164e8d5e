// The part of test_loops.c for Helium's loops that are in no table. The expected values are worked
// out here, one at a time.
#include "../../csrc/loops/gates.h"

static const prt_loop_name helium = {"mve", NULL};

static void helium_moves(void) {
  enum { SIZE = 100 };
  for (int round = 0; round < ROUNDS; round++) {
    start_round(&helium, round);
    const int32_t count = between(0, SIZE);
    const int32_t from = between(0, SIZE - count);
    const int32_t to = between(0, SIZE - count);
    uint8_t *expected = buffer(EXPECTED, SIZE, 1);
    uint8_t *bytes = buffer(OUTPUT, SIZE, 1);
    for (int32_t i = 0; i < SIZE; i++) {
      bytes[i] = (uint8_t)i;
      expected[i] = (uint8_t)(i >= to && i < to + count ? i - to + from : i);
    }
    CHECK(memmove(bytes + to, bytes + from, (size_t)count) == bytes + to);
    CHECK(starts_as_expected(true));
  }
}

static void helium_sums(void) {
  for (int round = 0; round < ROUNDS / 2; round++) {
    start_round(&helium, round);
    prt_reduce_attrs attrs = {.kind = PRT_REDUCE_MEAN, .length = between(1, 40)};
    attrs.inner = one_in(2) ? 1 : any_channels();
    attrs.outer = between(1, attrs.inner == 1 ? 150 : 3);
    attrs.input_zero_point = any_s8();
    attrs.scale = any_scale(-3, one_in(6));
    attrs.range = any_range();
    const int32_t count = attrs.outer * attrs.inner;
    const int8_t *input = values(INPUT, count * attrs.length, true);
    int8_t *expected = buffer(EXPECTED, (size_t)count, 1);
    for (int32_t i = 0; i < count; i++) {
      const int8_t *first = input + i / attrs.inner * attrs.length * attrs.inner + i % attrs.inner;
      int32_t sum = 0;
      for (int32_t k = 0; k < attrs.length; k++)
        sum += first[k * attrs.inner] - attrs.input_zero_point;
      expected[i] = (int8_t)prt_finish_s8(prt_rescale(sum, attrs.scale), attrs.range);
    }
    prt_mve_sum_s8(&attrs, input, buffer(OUTPUT, (size_t)count, 1));
    CHECK(starts_as_expected(true));
  }
}

static int32_t within_s16(int32_t value) { return prt_min(prt_max(value, INT16_MIN), INT16_MAX); }

static int16_t *any_shorts(int which, int32_t count) {
  int16_t *shorts = buffer(which, (size_t)count * sizeof *shorts, 2);
  for (int32_t i = 0; i < count; i++) shorts[i] = (int16_t)within_s16(any_s32() >> between(15, 22));
  return shorts;
}

static void helium_gate_sums(void) {
  for (int round = 0; round < ROUNDS / 2; round++) {
    start_round(&helium, round);
    const int32_t units = between(1, 19);
    const prt_scale scale = any_scale(-3, one_in(6));
    int32_t *sums = buffer(INPUT, (size_t)units * 4, 4);
    int32_t *bias = one_in(2) ? buffer(BIAS, (size_t)units * 4, 4) : NULL;
    int16_t *gate = any_shorts(OUTPUT, units);
    int16_t *expected = buffer(EXPECTED, sizes[OUTPUT], 2);
    for (int32_t i = 0; i < units; i++) {
      sums[i] = any_s32() >> between(0, 20);
      if (bias) bias[i] = any_s32() >> between(0, 20);
      const int32_t sum = prt_wrapping_add(sums[i], bias ? bias[i] : 0);
      expected[i] = (int16_t)within_s16(within_s16(prt_rescale(sum, scale)) + (bias ? 0 : gate[i]));
    }
    prt_mve_add_to_gate(sums, bias, scale, units, gate);
    CHECK(starts_as_expected(true));
  }
}

static void helium_gates(void) {
  for (int round = 0; round < ROUNDS / 2; round++) {
    start_round(&helium, round);
    const int32_t units = between(1, 19);
    prt_lstm_integer_attrs attrs = {.cell_fraction_bits = between(0, 30)};
    attrs.to_cell = any_scale(-17, one_in(6));
    attrs.to_hidden = any_scale(-22, one_in(6));
    attrs.cell = one_in(2) ? (prt_bounds){INT16_MIN, INT16_MAX} : (prt_bounds){-3000, 3000};
    const uint16_t *curve = (const uint16_t *)any_shorts(WEIGHTS, PRT_CURVE_POINTS);
    const int16_t *gates = any_shorts(INPUT, 4 * units);
    int16_t *cell = any_shorts(SCRATCH, units);
    int16_t *expected_cell = buffer(BIAS, sizes[SCRATCH], 2);
    int32_t *expected = buffer(EXPECTED, (size_t)units * 4, 4);
    const int32_t shift = prt_max(attrs.cell_fraction_bits - 12, 0);
    const int32_t gain = PRT_CURVE_GAIN << prt_max(12 - attrs.cell_fraction_bits, 0);
    for (int32_t i = 0; i < units; i++) {
      int32_t open[3];
      for (int32_t k = 0; k < 3; k++)
        open[k] = prt_logistic_s16(curve, PRT_CURVE_GAIN * gates[k * units + i]);
      const int32_t candidate = prt_tanh_s16(curve, PRT_CURVE_GAIN * gates[3 * units + i]);
      const int32_t sum = within_s16(prt_rescale(open[2] * cell[i], (prt_scale){1 << 30, -14})) +
                          within_s16(prt_rescale(open[0] * candidate, attrs.to_cell));
      expected_cell[i] = (int16_t)prt_min(prt_max(sum, attrs.cell.low), attrs.cell.high);
      const int32_t x = (expected_cell[i] * gain + (1 << shift >> 1)) >> shift;
      expected[i] = prt_rescale(open[1] * prt_tanh_s16(curve, x), attrs.to_hidden);
    }
    prt_mve_apply_gates(&attrs, curve, units, gates, cell, buffer(OUTPUT, sizes[EXPECTED], 4));
    CHECK(starts_as_expected(true) && memcmp(cell, expected_cell, sizes[SCRATCH]) == 0);
  }
}

#if PRT_HAS_MVE_FLOATS
static float float_result(int32_t kind, float a, float b) {
  if (kind == PRT_BINARY_PRELU) return a >= 0 ? a : a * b;
  return kind == PRT_BINARY_ADD ? a + b : kind == PRT_BINARY_SUBTRACT ? a - b : a * b;
}

static void helium_float_rows(void) {
  static const int32_t kinds[] = {PRT_BINARY_ADD, PRT_BINARY_SUBTRACT, PRT_BINARY_MULTIPLY,
                                  PRT_BINARY_PRELU};
  for (int round = 0; round < ROUNDS / 2; round++) {
    start_round(&helium, round);
    const prt_binary_f32_attrs attrs = {kinds[round % 4], {one_in(2) ? -1 : -1e30F, 1.5F}};
    const prt_row row = any_row(false);
    float *a = (float *)starts[INPUT];
    if (one_in(3)) a[0] = one_in(2) ? __builtin_nanf("") : __builtin_inff();
    CHECK(prt_mve_binary_f32(&attrs, &row) && intact(OUTPUT));
    for (int32_t i = 0; i < row.count; i++) {
      const float b = ((const float *)row.b)[i * row.b_step];
      const float expected =
          prt_finish_f32(float_result(attrs.kind, a[i * row.a_step], b), attrs.bounds);
      const float found = ((const float *)row.output)[i];
      CHECK(found == expected || (__builtin_isnan(found) && __builtin_isnan(expected)));
    }
  }
}

static void helium_compact_weights(void) {
  for (int round = 0; round < ROUNDS / 2; round++) {
    start_round(&helium, round);
    prt_conv conv;
    while (!draw_conv(&conv, PRT_CONV_PLAIN, false)) continue;
    const int32_t count = count_weights(&conv);
    const bool halves = one_in(2);
    const float *scales = halves ? NULL : values(SCALES, conv.output_channels, false);
    void *stored = buffer(SCRATCH, (size_t)count * (halves ? 2 : 1), halves ? 2 : 1);
    const prt_compact_weights weights = {stored, scales, one_in(2), 0};
    for (int32_t i = 0; i < count; i++) {
      // The halves are from 1 to 4 in size, with three bits of fraction.
      if (halves) ((uint16_t *)stored)[i] = (uint16_t)(between(0x78, 0x87) << 7 | (i & 1) << 15);
      if (!halves) ((int8_t *)stored)[i] = (int8_t)any_s8();
    }
    prt_widen_all_weights(&conv, &weights, (float *)starts[WEIGHTS]);
    prt_conv_f32_reference(&conv);
    conv.output = buffer(OUTPUT, sizes[EXPECTED], 8);
    CHECK(prt_mve_conv_f32_compact(&conv, &weights) && starts_as_expected(false));
  }
}
#endif

static void run_helium_tests(void) {
  test_run("helium_moves", helium_moves);
  test_run("helium_sums", helium_sums);
  test_run("helium_gate_sums", helium_gate_sums);
  test_run("helium_gates", helium_gates);
#if PRT_HAS_MVE_FLOATS
  test_run("helium_float_rows", helium_float_rows);
  test_run("helium_compact_weights", helium_compact_weights);
#endif
}
