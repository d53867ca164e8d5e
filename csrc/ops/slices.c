// Reading and writing a slice whose place is only known as the model runs.
#include "copy.h"

// Checks the argument with a `prt_slice_axis` for each start, which follows `starts`. Returns how
// many elements of the first input lie beyond the furthest start, or -1.
static int32_t room_after_starts(const packrt_call *call, int32_t starts) {
  int32_t rank = prt_elements(call, starts);
  if (rank > PACKRT_MAX_RANK || prt_elements(call, starts + 1) != 2 * rank) return -1;
  const prt_slice_axis *axes = prt_data(call, starts + 1);
  int64_t room = prt_elements(call, 0);
  for (int32_t i = 0; i < rank; i++) {
    room -= (int64_t)axes[i].last_start * axes[i].stride;
    if (axes[i].last_start < 0 || axes[i].stride < 0 || room < 0) return -1;
  }
  return (int32_t)room;
}

// (input, starts, axes, a walk over the input from the starts and over the output, output)
enum { READ_INPUT, READ_STARTS, READ_AXES, READ_WALK, READ_OUTPUT };

packrt_status packrt_prepare_dynamic_slice(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_ANY_TYPE, PRT_INDICES, PRT_ATTRS, PRT_ATTRS, PRT_ANY_TYPE);
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(call, prt_same_type(call, READ_INPUT, READ_OUTPUT), "tensors of one type");
  int32_t room = room_after_starts(call, READ_STARTS);
  int32_t size = prt_elements(call, READ_OUTPUT);
  PRT_REQUIRE(call, room >= 0 && prt_check_walk(call, READ_WALK, room, size) == size,
              "a slice that fits its tensors");
  return PACKRT_OK;
}

packrt_status packrt_op_dynamic_slice(packrt_call *call) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  const prt_slice_axis *axes = prt_data(call, READ_AXES);
  const uint8_t *input = prt_data(call, READ_INPUT);
  ptrdiff_t width = prt_width_of(call, READ_INPUT);
  for (int32_t i = 0; i < prt_elements(call, READ_STARTS); i++) {
    int64_t start = prt_read_index(prt_arg(call, READ_STARTS), i);
    if (start < 0 || start > axes[i].last_start) {
      return PACKRT_FAIL(call->error, PACKRT_MISMATCH, "a slice from %lld leaves axis %d",
                         (long long)start, (int)i);
    }
    input += (ptrdiff_t)start * axes[i].stride * width;
  }
  prt_copy_along(prt_data(call, READ_OUTPUT), input, prt_start_walk(call, READ_WALK), width);
  return PACKRT_OK;
}

// (input, update, starts, axes, a walk over the update and over the output from the starts, output)
enum { WRITE_INPUT, WRITE_UPDATE, WRITE_STARTS, WRITE_AXES, WRITE_WALK, WRITE_OUTPUT };

packrt_status packrt_prepare_update_slice(const packrt_call *call, packrt_needs *needs) {
  needs->in_place[0] = 1 + WRITE_INPUT;
  PRT_SIGNATURE(types, PRT_ANY_TYPE, PRT_ANY_TYPE, PRT_INDICES, PRT_ATTRS, PRT_ATTRS, PRT_ANY_TYPE);
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(call,
              prt_same_type(call, WRITE_INPUT, WRITE_OUTPUT) &&
                  prt_same_type(call, WRITE_UPDATE, WRITE_OUTPUT) &&
                  prt_elements(call, WRITE_INPUT) == prt_elements(call, WRITE_OUTPUT),
              "tensors of one type, and an output of the input's size");
  int32_t room = room_after_starts(call, WRITE_STARTS);
  int32_t size = prt_elements(call, WRITE_UPDATE);
  PRT_REQUIRE(call, room >= 0 && prt_check_walk(call, WRITE_WALK, size, room) == size,
              "a slice that fits its tensors");
  return PACKRT_OK;
}

packrt_status packrt_op_update_slice(packrt_call *call) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  const prt_slice_axis *axes = prt_data(call, WRITE_AXES);
  uint8_t *output = prt_data(call, WRITE_OUTPUT);
  ptrdiff_t width = prt_width_of(call, WRITE_INPUT);
  for (int32_t i = 0; i < prt_elements(call, WRITE_STARTS); i++) {
    int64_t start = prt_read_index(prt_arg(call, WRITE_STARTS), i);
    start = start < 0 ? 0 : start > axes[i].last_start ? axes[i].last_start : start;
    output += (ptrdiff_t)start * axes[i].stride * width;
  }
  prt_start_from_first_input(call);
  prt_copy_along(output, prt_data(call, WRITE_UPDATE), prt_start_walk(call, WRITE_WALK), width);
  return PACKRT_OK;
}
