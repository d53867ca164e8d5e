// The indices of the largest or smallest values along an axis, in order. Of equal values the first
// comes first. Each column of the output is a heap until it is sorted, so this needs no scratch.
#include "../loops/maths.h"
#include "reduce.h"

typedef struct column {
  const void *values;
  prt_types type;
  int64_t inversion;  // all ones to reverse the order
  const packrt_tensor *output;
  int32_t input_start;
  int32_t output_start;
  int32_t stride;
} column;

// An integer in the order of the floats, in which both zeros are equal and a NaN is the largest.
static int32_t rank_of_float(float value) {
  uint32_t bits = prt_bits_of(value);
  int32_t size = (int32_t)(bits & INT32_MAX);
  return size > 0x7F800000 ? INT32_MAX : bits >> 31 ? -size : size;
}

static int64_t key_of(const column *self, int32_t index) {
  int32_t at = self->input_start + index * self->stride;
  int64_t key;
  if (self->type == PRT_FLOAT32) {
    key = rank_of_float(((const float *)self->values)[at]);
  } else if (self->type == PRT_INT8) {
    key = (int64_t)((const int8_t *)self->values)[at];
  } else if (self->type == PRT_UINT8) {
    key = ((const uint8_t *)self->values)[at];
  } else if (self->type == PRT_INT16) {
    key = ((const int16_t *)self->values)[at];
  } else if (self->type == PRT_INT32) {
    key = ((const int32_t *)self->values)[at];
  } else {
    key = ((const int64_t *)self->values)[at];
  }
  return key ^ self->inversion;
}

static bool comes_after(const column *self, int32_t a, int32_t b) {
  int64_t a_key = key_of(self, a);
  int64_t b_key = key_of(self, b);
  return a_key < b_key || (a_key == b_key && a > b);
}

static int32_t held(const column *self, int32_t place) {
  return (int32_t)prt_read_index(self->output, self->output_start + place * self->stride);
}

static void hold(const column *self, int32_t place, int32_t index) {
  prt_store_integer(self->output, self->output_start + place * self->stride, index);
}

// Puts `index` at `place` or below it, in a heap of `size` whose root comes last of all.
static void sink(const column *self, int32_t index, int32_t place, int32_t size) {
  while (place < size / 2) {
    int32_t child = 2 * place + 1;
    if (child + 1 < size && comes_after(self, held(self, child + 1), held(self, child))) child++;
    if (!comes_after(self, held(self, child), index)) break;
    hold(self, place, held(self, child));
    place = child;
  }
  hold(self, place, index);
}

static void choose(const column *self, int32_t length, int32_t count) {
  for (int32_t place = count - 1; place >= 0; place--) sink(self, place, place, count);
  int64_t to_beat = key_of(self, held(self, 0));
  for (int32_t index = count; index < length; index++) {
    if (key_of(self, index) <= to_beat) continue;
    sink(self, index, 0, count);
    to_beat = key_of(self, held(self, 0));
  }
  for (int32_t size = count - 1; size > 0; size--) {
    int32_t last = held(self, 0);
    sink(self, held(self, size), 0, size);
    hold(self, size, last);
  }
}

packrt_status packrt_prepare_top_indices(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  prt_types types = PRT_FLOAT32 | PRT_8_BITS | PRT_INT16 | PRT_INT32 | PRT_INT64;
  PACKRT_TRY(prt_check_middle_axis(call, types, sizeof(prt_top_indices_attrs)));
  const prt_top_indices_attrs *attrs = prt_data(call, PRT_AXIS_ATTRS);
  PRT_REQUIRE(call, attrs->count <= attrs->axis.length, "a count that fits the axis");
  return prt_check_axis_output(call, PRT_INDICES, attrs->count);
}

packrt_status packrt_op_top_indices(packrt_call *call) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  const prt_top_indices_attrs *attrs = prt_data(call, PRT_AXIS_ATTRS);
  const prt_middle_axis axis = attrs->axis;
  const prt_middle_axis chosen = {axis.outer, attrs->count, axis.inner};
  column each = {.values = prt_data(call, PRT_AXIS_INPUT),
                 .type = prt_type_of(prt_arg(call, PRT_AXIS_INPUT)),
                 .inversion = attrs->smallest ? -1 : 0,
                 .output = prt_arg(call, PRT_AXIS_OUTPUT),
                 .stride = axis.inner};
  for (int32_t at = 0; at < axis.outer * axis.inner; at++) {
    each.input_start = prt_column_start(axis, at);
    each.output_start = prt_column_start(chosen, at);
    choose(&each, axis.length, attrs->count);
  }
  return PACKRT_OK;
}
