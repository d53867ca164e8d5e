// Indices of several axes become indices of one, which `gather` reads at and `scatter` writes at.
#include "copy.h"

// (indices, axes, a walk over the output and what to add to each of its elements, output)
enum { FLAT_INDICES, FLAT_AXES, FLAT_WALK, FLAT_OUTPUT };

static int32_t axis_count(const packrt_call *call) {
  return prt_elements(call, FLAT_AXES) / (int32_t)(sizeof(prt_index_axis) / 4);
}

packrt_status packrt_prepare_flat_indices(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_INDICES, PRT_ATTRS, PRT_ATTRS, PRT_INT32);
  PACKRT_TRY(prt_check_tensors(call, types));
  const prt_index_axis *axes = prt_data(call, FLAT_AXES);
  int64_t room = INT32_MAX;
  for (int32_t i = 0; i < axis_count(call); i++) {
    PRT_REQUIRE(call, axes[i].length >= 0 && axes[i].stride >= 0, "valid axes");
    room -= (int64_t)prt_max(axes[i].length - 1, 0) * axes[i].stride;
    PRT_REQUIRE(call, room > 0, "axes of under 2^31 elements");
  }
  int32_t size = prt_elements(call, FLAT_OUTPUT);
  PRT_REQUIRE(call,
              prt_is_product(prt_elements(call, FLAT_INDICES), size, axis_count(call), 1) &&
                  prt_check_walk(call, FLAT_WALK, size, (int32_t)room) == size,
              "an index on each axis for each step of its walk");
  return PACKRT_OK;
}

packrt_status packrt_op_flat_indices(packrt_call *call) {
  const packrt_tensor *indices = prt_arg(call, FLAT_INDICES);
  const prt_index_axis *axes = prt_data(call, FLAT_AXES);
  int32_t *output = prt_data(call, FLAT_OUTPUT);
  int32_t count = axis_count(call);
  for (prt_walk walk = prt_start_walk(call, FLAT_WALK); prt_next_run(&walk);) {
    for (int32_t step = 0; step < walk.inner.length; step++) {
      int32_t at = walk.offsets[0] + step * walk.inner.strides[0];
      int32_t flat = walk.offsets[1] + step * walk.inner.strides[1];
      for (int32_t i = 0; i < count; i++) {
        int64_t given = prt_read_index(indices, at * count + i);
        int64_t index = given < 0 && axes[i].counts_from_end ? given + axes[i].length : given;
        if (index < 0 || index >= axes[i].length)
          return prt_fail_on_index(call, given, axes[i].length);
        flat += (int32_t)index * axes[i].stride;
      }
      output[at] = flat;
    }
  }
  return PACKRT_OK;
}

// (input, updates, the row of the input that each row of the updates replaces, attributes, output)
enum { SCATTER_INPUT, SCATTER_UPDATES, SCATTER_ROWS, SCATTER_ATTRS, SCATTER_OUTPUT };

packrt_status packrt_prepare_scatter(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_ANY_TYPE, PRT_ANY_TYPE, PRT_INT32, PRT_ATTRS, PRT_ANY_TYPE);
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(call,
              PRT_HOLDS(call, SCATTER_ATTRS, prt_scatter_attrs) &&
                  prt_same_type(call, SCATTER_INPUT, SCATTER_OUTPUT) &&
                  prt_same_type(call, SCATTER_UPDATES, SCATTER_OUTPUT),
              "its attributes, and tensors of one type");
  const prt_scatter_attrs *attrs = prt_data(call, SCATTER_ATTRS);
  int32_t size = prt_elements(call, SCATTER_OUTPUT);
  PRT_REQUIRE(call,
              prt_elements(call, SCATTER_INPUT) == size &&
                  prt_is_product(size, attrs->rows, attrs->row_length, 1) &&
                  prt_is_product(prt_elements(call, SCATTER_UPDATES),
                                 prt_elements(call, SCATTER_ROWS), attrs->row_length, 1),
              "sizes that fit its tensors");
  return PACKRT_OK;
}

packrt_status packrt_op_scatter(packrt_call *call) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  const prt_scatter_attrs *attrs = prt_data(call, SCATTER_ATTRS);
  const uint8_t *updates = prt_data(call, SCATTER_UPDATES);
  const int32_t *rows = prt_data(call, SCATTER_ROWS);
  uint8_t *output = prt_data(call, SCATTER_OUTPUT);
  ptrdiff_t bytes = attrs->row_length * prt_width_of(call, SCATTER_OUTPUT);
  prt_start_from_first_input(call);
  for (int32_t i = 0, count = prt_elements(call, SCATTER_ROWS); i < count; i++) {
    if (rows[i] < 0 || rows[i] >= attrs->rows) return prt_fail_on_index(call, rows[i], attrs->rows);
    memmove(output + rows[i] * bytes, updates + i * bytes, (size_t)bytes);
  }
  return PACKRT_OK;
}
