// The part of test_loops.c for the vector loops on bytes that are in no table. The expected values
// are worked out here, one at a time.

static prt_row any_row(bool quantized) {
  const bool repeats = one_in(2);
  const bool repeats_a = one_in(2);
  prt_row row = {.a_step = !(repeats && repeats_a),
                 .b_step = !(repeats && !repeats_a),
                 .count = between(1, one_in(4) ? 400 : 40)};
  row.a = values(INPUT, row.a_step ? row.count : 1, quantized);
  row.b = values(WEIGHTS, row.b_step ? row.count : 1, quantized);
  row.output = buffer(OUTPUT, (size_t)row.count * (quantized ? 1 : 4), quantized ? 1 : 4);
  return row;
}

static int32_t byte_result(const prt_binary_s8_attrs *attrs, int32_t a, int32_t b) {
  if (attrs->kind == PRT_BINARY_MAXIMUM) return prt_max(a, b);
  if (attrs->kind == PRT_BINARY_MINIMUM) return prt_min(a, b);
  if (attrs->kind == PRT_BINARY_PRELU && a >= 0) return prt_rescale(a, attrs->a_scale);
  return prt_rescale(a * b, attrs->scale);
}

static void check_byte_rows(bool (*loop)(const prt_binary_s8_attrs *, const prt_row *),
                            int least_taken) {
  int taken = 0;
  for (int round = 0; round < ROUNDS; round++) {
    start_round(&(prt_loop_name){"vectors", NULL}, round);
    prt_binary_s8_attrs attrs = {.kind = between(PRT_BINARY_MULTIPLY, PRT_BINARY_PRELU)};
    attrs.a_zero_point = any_s8();
    attrs.b_zero_point = any_s8();
    attrs.a_scale = any_scale(0, one_in(6));
    attrs.scale = any_scale(-7, one_in(6));
    attrs.range = any_range();
    prt_row row = any_row(true);
    int8_t *expected = buffer(EXPECTED, (size_t)row.count, 1);
    for (int32_t i = 0; i < row.count; i++) {
      const int32_t a = ((const int8_t *)row.a)[i * row.a_step] - attrs.a_zero_point;
      const int32_t b = ((const int8_t *)row.b)[i * row.b_step] - attrs.b_zero_point;
      expected[i] = (int8_t)prt_finish_s8(byte_result(&attrs, a, b), attrs.range);
    }
    if (row.a_step && one_in(2)) row.a = memcpy(row.output, row.a, (size_t)row.count);
    if (!loop(&attrs, &row)) continue;
    CHECK(starts_as_expected(true));
    taken++;
  }
  CHECK(taken >= least_taken);
}

static void byte_rows(void) {
#if PRT_HAS_AVX512
  if (prt_cpu_has_avx512()) check_byte_rows(prt_avx512_binary_s8, ROUNDS / 3);
#endif
#if PRT_HAS_AVX2
  if (prt_cpu_has_avx2()) check_byte_rows(prt_avx2_binary_s8, ROUNDS / 3);
#elif PRT_HAS_NEON
  check_byte_rows(prt_neon_binary_s8, ROUNDS);
#else
  check_byte_rows(prt_mve_binary_s8, ROUNDS);
#endif
}

static void byte_tables(void) {
  for (int32_t count = 0; count < 140; count++) {
    const uint8_t *table = values(WEIGHTS, 256, true);
    const uint8_t *input = values(INPUT, count, true);
    uint8_t *expected = buffer(EXPECTED, (size_t)count, 1);
    for (int32_t i = 0; i < count; i++) expected[i] = table[input[i]];
    uint8_t *output = buffer(OUTPUT, (size_t)count, 1);
#if PRT_HAS_AVX512
    if (prt_cpu_permutes_bytes()) {
      prt_avx512_lookup(output, input, table, count);
      CHECK(starts_as_expected(true));
      memset(output, CANARY, (size_t)count);
    }
#endif
#if PRT_HAS_AVX2
    if (!prt_cpu_has_avx2()) return;
    sizes[EXPECTED] = (size_t)prt_avx2_lookup(output, input, table, count);
    CHECK(count - (int32_t)sizes[EXPECTED] < 32);
#elif PRT_HAS_NEON
    sizes[EXPECTED] = (size_t)prt_neon_lookup(output, input, table, count);
    CHECK(count - (int32_t)sizes[EXPECTED] < 16);
#else
    prt_mve_lookup(output, input, table, count);
#endif
    CHECK(starts_as_expected(true));
  }
}
