// Variables and loops. Only their kernels and their public functions lead here, so a program whose
// models have neither links none of it.
#ifndef PRT_STATE_H
#define PRT_STATE_H

#include "../core/error.h"
#include "../core/executor.h"
#include "packrt/ops.h"

enum {
  PRT_MAX_LOOP_DEPTH = 8,
  PRT_MAX_LOOP_STEPS = 1 << 20,  // of a loop, times those of the loops around it
};

#define PRT_VARIABLE_KERNEL "packrt.variable"
#define PRT_CARRIED_KERNEL "packrt.carried"
#define PRT_REPEAT_KERNEL "packrt.repeat"

// Whether `prepare` has accepted this node's arguments, which the function's name does not prove.
static inline bool prt_is_prepared_by(const packrt_executor *executor, const prt_plan_node *node,
                                      packrt_status (*prepare)(const packrt_call *,
                                                               packrt_needs *)) {
  uint32_t index = prt_le32(node->function);
  return index < PRT_COPY && executor->functions[index] &&
         executor->functions[index]->prepare == prepare &&
         prt_node_arena(executor->model, node) == 0;
}

// Fills `to` with copies of `from`, whose size divides its own.
void prt_fill(void *to, size_t to_bytes, const void *from, size_t from_bytes);

// Checks what loading a plan with state left open, and readies its variables and loops.
packrt_status prt_check_and_start_state(packrt_executor *executor, packrt_error *error);

packrt_status prt_start_variables(packrt_executor *executor, packrt_error *error);
packrt_status prt_start_loops(packrt_executor *executor, packrt_error *error);

#endif
