// The kernels that mark variables and loops in a plan.
#include "../core/tensor.h"
#include "../ops/args.h"
#include "state.h"

void prt_fill(void *to, size_t to_bytes, const void *from, size_t from_bytes) {
  if (!to_bytes) return;
  memmove(to, from, from_bytes);
  for (size_t done = from_bytes; done < to_bytes; done *= 2)
    memmove((uint8_t *)to + done, to, done < to_bytes - done ? done : to_bytes - done);
}

// (the initial value or one element to repeat, output)
enum { INITIAL, OUTPUT };

static packrt_status check_initial(const packrt_call *call, prt_types initial) {
  const prt_types types[] = {initial, PRT_ANY_TYPE, PRT_END};
  PACKRT_TRY(prt_check_tensors(call, types));
  int32_t given = prt_elements(call, INITIAL);
  PRT_REQUIRE(call,
              prt_same_dtype(prt_arg(call, INITIAL)->dtype, prt_arg(call, OUTPUT)->dtype) &&
                  (given == 1 || given == prt_elements(call, OUTPUT)),
              "an initial value of the output's type, whole or as one element");
  return PACKRT_OK;
}

packrt_status packrt_prepare_variable(const packrt_call *call, packrt_needs *needs) {
  needs->has_state = true;
  needs->start_state = prt_check_and_start_state;
  return check_initial(call, PRT_ANY_TYPE | PRT_CONSTANT);
}

// Its output already holds what the last run, or a reset, left there.
packrt_status packrt_op_variable(packrt_call *call) {
  (void)call;
  return PACKRT_OK;
}

packrt_status packrt_prepare_carried(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  return check_initial(call, PRT_ANY_TYPE);
}

packrt_status packrt_op_carried(packrt_call *call) {
  prt_fill(prt_data(call, OUTPUT), packrt_tensor_bytes(prt_arg(call, OUTPUT)),
           prt_data(call, INITIAL), packrt_tensor_bytes(prt_arg(call, INITIAL)));
  return PACKRT_OK;
}

// (carried values..., the count, an empty output)
packrt_status packrt_prepare_repeat(const packrt_call *call, packrt_needs *needs) {
  needs->has_state = true;
  needs->start_state = prt_check_and_start_state;
  int32_t count_at = call->count - 2;
  PRT_REQUIRE(call, count_at > 0, "a carried value and a count");
  for (int32_t i = 0; i < call->count; i++)
    PACKRT_TRY(prt_check_tensor(call, i, i == count_at ? PRT_ATTRS : PRT_ANY_TYPE));
  PRT_REQUIRE(call, prt_elements(call, count_at) == 1 && prt_has_empty_output(call),
              "one count, and an empty output");
  return PACKRT_OK;
}

// It only marks the end of a step: see loops.c.
packrt_status packrt_op_repeat(packrt_call *call) {
  (void)call;
  return PACKRT_OK;
}
