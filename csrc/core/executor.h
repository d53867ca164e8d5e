// Shared by the executor's three parts: start-up, ports and running.
#ifndef PRT_EXECUTOR_H
#define PRT_EXECUTOR_H

#include "call.h"
#include "packrt/device.h"
#include "plan.h"

static inline const void *prt_native_weight(const packrt_executor *executor, uint32_t index) {
  if (PRT_BIG_ENDIAN && executor->swapped_weights) return executor->swapped_weights[index];
  return prt_weight(executor->model, index);
}

// What `arenas` holds for an arena in two parts. Convolutions share what is left of the fast one.
enum { PRT_SLOW_PART, PRT_FAST_PART, PRT_COLUMNS, PRT_COLUMNS_END };

static inline uint8_t *prt_arena_address(const packrt_executor *executor, uint32_t arena,
                                         size_t offset) {
  if (!PRT_TWO_PARTS || !executor->in_two_parts) return executor->arenas[arena] + offset;
  const size_t fast_bytes = prt_fast_bytes(executor->model);
  return offset < fast_bytes ? executor->arenas[PRT_FAST_PART] + offset
                             : executor->arenas[PRT_SLOW_PART] + (offset - fast_bytes);
}

// Where a tensor is now, following any binding.
void *prt_tensor_data(const packrt_executor *executor, const prt_plan_tensor *tensor);

void prt_describe(const packrt_executor *executor, const prt_plan_tensor *tensor,
                  packrt_tensor *description);

// Builds a node's arguments as plain tensors, and returns them.
packrt_value *prt_build_args(packrt_executor *executor, const prt_plan_node *node);

static inline void prt_move_scratch(const packrt_executor *executor, const prt_plan_node *node,
                                    packrt_scratch *scratch) {
  bool known = node->scratch_bytes != UINT64_MAX;
  prt_scratch_reset(scratch,
                    known ? prt_arena_address(executor, 0, (size_t)prt_le64(node->scratch_offset))
                          : executor->spare,
                    known ? (size_t)prt_le64(node->scratch_bytes) : executor->spare_bytes);
}

packrt_status prt_prepare_node(packrt_executor *executor, const prt_plan_node *node,
                               packrt_error *error);

// Refuses outputs that overlap other arguments in a way that their function does not promise.
packrt_status prt_check_overlaps(packrt_executor *executor, packrt_error *error);

static inline packrt_status prt_fail_on_missing_kernel(packrt_error *error) {
  return PACKRT_FAIL(error, PACKRT_MALFORMED, "no kernel for the state or the overlap");
}

// The last step of start-up, once every node is prepared.
static inline packrt_status prt_start_state(packrt_executor *executor, packrt_error *error) {
  if (executor->start_state) return executor->start_state(executor, error);
  if (!(executor->model->flags & PRT_PLAN_WORKS_IN_PLACE)) return PACKRT_OK;
  return prt_fail_on_missing_kernel(error);
}

// Runs every node, and those in a loop at each step.
static inline packrt_status prt_run_plan(packrt_executor *executor, packrt_node_runner run,
                                         void *context) {
  if (executor->run_loops) return executor->run_loops(executor, run, context);
  return run(executor, context, 0, executor->model->counts[PACKRT_NODES]);
}

static inline packrt_status prt_missing_device(const packrt_model *model, uint32_t arena,
                                               packrt_error *error) {
  return PACKRT_FAIL(error, PACKRT_UNSUPPORTED,
                     "the graph places tensors on device type %u, and no such device was supplied",
                     (unsigned)prt_le32(prt_arena_at(model, arena)->device));
}

// Completes a node's failure with its index, name and function.
packrt_status prt_blame_node(const packrt_model *model, uint32_t node, packrt_status status,
                             packrt_error *error);

// PACKRT_NOT_READY if start-up failed. With `idle`, during a run too.
packrt_status prt_check_ready(const packrt_executor *executor, bool idle, packrt_error *error);

#endif
