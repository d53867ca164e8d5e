// Reductions of the middle axis of [outer, length, inner]: (input, attributes, output).
#include "reduce.h"

#include "../loops/mve/mve.h"
#include "../loops/portable/portable.h"
#include "../loops/wide.h"

enum { INPUT, ATTRS, OUTPUT };
// Columns that are reduced together, so that the input is read in order, and rows likewise.
enum { TILE = 32, ROWS = 8 };

static packrt_status prepare(const packrt_call *call, prt_types type) {
  const prt_types types[] = {type, PRT_ATTRS, PRT_ANY_TYPE, PRT_END};
  PACKRT_TRY(prt_check_tensors(call, types));
  const prt_reduce_attrs *attrs = prt_data(call, ATTRS);
  PRT_REQUIRE(call,
              PRT_HOLDS(call, ATTRS, prt_reduce_attrs) &&
                  (uint32_t)attrs->kind <= PRT_REDUCE_ARG_MAX &&
                  prt_is_s8(attrs->input_zero_point) && prt_valid_scales(&attrs->scale, 1) &&
                  prt_valid_range(&attrs->range),
              "valid attributes");
  PRT_REQUIRE(
      call,
      attrs->length > 0 &&
          prt_is_product(prt_elements(call, INPUT), attrs->outer, attrs->length, attrs->inner) &&
          attrs->outer * attrs->inner == prt_elements(call, OUTPUT),
      "sizes that fit its tensors");
  return prt_check_tensor(call, OUTPUT, attrs->kind == PRT_REDUCE_ARG_MAX ? PRT_INDICES : type);
}

// Reduces `count` columns, from the input's element `from` to the output's element `to`.
typedef void (*tile_loop)(const packrt_call *call, const prt_reduce_attrs *attrs, int32_t from,
                          int32_t to, int32_t count);

static packrt_status run(const packrt_call *call, tile_loop loop) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  const prt_reduce_attrs *attrs = prt_data(call, ATTRS);
  for (int32_t outer = 0; outer < attrs->outer; outer++) {
    for (int32_t first = 0, count; first < attrs->inner; first += count) {
      count = prt_min(TILE, attrs->inner - first);
      loop(call, attrs, outer * attrs->length * attrs->inner + first, outer * attrs->inner + first,
           count);
    }
  }
  return PACKRT_OK;
}

// Without vectors, sums are best kept in registers.
static void sum_four_columns(const prt_reduce_attrs *attrs, const int8_t *input, int32_t *totals) {
  const uint32_t start = (uint32_t)attrs->length * (uint32_t)-attrs->input_zero_point;
  int32_t sums[4] = {(int32_t)start, (int32_t)start, (int32_t)start, (int32_t)start};
  for (int32_t k = 0; k < attrs->length; k++) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) sums[i] = prt_wrapping_add(sums[i], input[k * attrs->inner + i]);
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) totals[i] = sums[i];
}

static void tile_s8(const packrt_call *call, const prt_reduce_attrs *attrs, int32_t from,
                    int32_t to, int32_t count) {
  const int8_t *input = (const int8_t *)prt_data(call, INPUT) + from;
  int8_t *output = prt_data(call, OUTPUT);
  if (attrs->kind <= PRT_REDUCE_MEAN) {
    int32_t sums[TILE] = {0};
    int32_t done = 0;
    for (; PRT_UNROLLS && done + 4 <= count; done += 4)
      sum_four_columns(attrs, input + done, sums + done);
    for (int32_t k = 0; done < count && k < attrs->length; k++) {
      const int8_t *row = input + k * attrs->inner;
      for (int32_t i = done; i < count; i++)
        sums[i] = prt_wrapping_add(sums[i], row[i] - attrs->input_zero_point);
    }
    for (int32_t i = 0; i < count; i++)
      output[to + i] = (int8_t)prt_finish_s8(prt_rescale(sums[i], attrs->scale), attrs->range);
    return;
  }
  for (int32_t i = 0; i < count; i++, input++) {
    int32_t best = 0;
    for (int32_t k = 1; k < attrs->length; k++)
      best = input[k * attrs->inner] > input[best * attrs->inner] ? k : best;
    if (attrs->kind == PRT_REDUCE_MAX) {
      output[to + i] = input[best * attrs->inner];
    } else {
      prt_store_integer(prt_arg(call, OUTPUT), to + i, best);
    }
  }
}

static float finish_f32(const prt_reduce_attrs *attrs, float sum) {
  return attrs->kind == PRT_REDUCE_MEAN ? sum / (float)attrs->length : sum;
}

static void tile_f32(const packrt_call *call, const prt_reduce_attrs *attrs, int32_t from,
                     int32_t to, int32_t count) {
  const float *input = (const float *)prt_data(call, INPUT) + from;
  float *output = prt_data(call, OUTPUT);
  float sums[TILE] = {0};
  for (int32_t k = 0; k < attrs->length; k++) {
    for (int32_t i = 0; i < count; i++) sums[i] += input[k * attrs->inner + i];
  }
  for (int32_t i = 0; i < count; i++) output[to + i] = finish_f32(attrs, sums[i]);
}

// Along the last axis. Each row is added in order, as TFLite does, so it is by taking several rows
// at once that one addition does not wait for another.
static void rows_f32(const packrt_call *call, const prt_reduce_attrs *attrs) {
  const float *input = prt_data(call, INPUT);
  float *output = prt_data(call, OUTPUT);
  const ptrdiff_t length = attrs->length;
  int32_t row = 0;
  for (; row <= attrs->outer - ROWS; row += ROWS, input += ROWS * length) {
    float sums[ROWS] = {0};
    for (ptrdiff_t k = 0; k < length; k++) {
      for (int32_t i = 0; i < ROWS; i++) sums[i] += input[i * length + k];
    }
    for (int32_t i = 0; i < ROWS; i++) output[row + i] = finish_f32(attrs, sums[i]);
  }
  for (; row < attrs->outer; row++, input += length) {
    float sum = 0;
    for (ptrdiff_t k = 0; k < length; k++) sum += input[k];
    output[row] = finish_f32(attrs, sum);
  }
}

packrt_status packrt_prepare_reduce_s8(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_INT8);
}

static packrt_status run_reduce_s8(packrt_call *call) {
#if PRT_HAS_AVX2
  const prt_reduce_attrs *attrs = prt_data(call, ATTRS);
  if (attrs->kind == PRT_REDUCE_ARG_MAX && attrs->inner == 1 && attrs->length >= 16 &&
      prt_cpu_has_avx2()) {
    const int8_t *row = prt_data(call, INPUT);
    for (int32_t at = 0; at < attrs->outer; at++, row += attrs->length)
      prt_store_integer(prt_arg(call, OUTPUT), at, prt_avx2_index_of_largest(row, attrs->length));
    return PACKRT_OK;
  }
#elif PRT_HAS_MVE
  const prt_reduce_attrs *attrs = prt_data(call, ATTRS);
  if (attrs->kind <= PRT_REDUCE_MEAN) {
    prt_mve_sum_s8(attrs, prt_data(call, INPUT), prt_data(call, OUTPUT));
    return PACKRT_OK;
  }
#endif
  return run(call, tile_s8);
}
PRT_DEFINE_WIDE_KERNEL(reduce_s8)

packrt_status packrt_prepare_reduce_f32(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return prepare(call, PRT_FLOAT32);
}

static packrt_status run_reduce_f32(packrt_call *call) {
  const prt_reduce_attrs *attrs = prt_data(call, ATTRS);
  if (attrs->kind > PRT_REDUCE_MEAN) {
    const prt_extreme_attrs largest = {
        .axis = {attrs->outer, attrs->length, attrs->inner},
        .kind = attrs->kind == PRT_REDUCE_MAX ? PRT_EXTREME_VALUE : PRT_EXTREME_FIRST_INDEX};
    prt_extreme_f32(call, &largest);
    return PACKRT_OK;
  }
  if (attrs->inner != 1) return run(call, tile_f32);
  rows_f32(call, attrs);
  return PACKRT_OK;
}
PRT_DEFINE_WIDE_KERNEL(reduce_f32)
