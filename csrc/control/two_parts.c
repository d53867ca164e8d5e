// An arena in two parts. The plan says how much of its start goes in fast RAM, and
// prt_arena_address follows that. The slow part holds the rest, behind the bookkeeping.
#include "../core/error.h"
#include "../core/executor.h"
#include "exported.h"

// For the addresses in `arenas`. A host plans for every size of pointer.
enum { ADDRESS_BYTES = 32 };

size_t prt_fast_part_bytes(const packrt_model *model) {
  return model->alignment - 1 + prt_fast_bytes(model);
}

size_t prt_slow_part_bytes(const packrt_model *model) {
  const size_t whole = packrt_executor_bytes(model, NULL);
  return prt_add(whole - prt_fast_bytes(model) - model->variable_bytes,
                 model->alignment - 1 + ADDRESS_BYTES);
}

static bool crosses(size_t boundary, uint64_t stored_offset, size_t bytes) {
  const size_t offset = (size_t)prt_le64(stored_offset);
  return offset < boundary && bytes > boundary - offset;
}

// A kernel that works in place may move its first input up into its scratch.
static bool is_cut_off_from_scratch(const packrt_model *model, const prt_plan_node *node,
                                    size_t boundary) {
  const prt_plan_tensor *input = prt_node_arg(model, node, 0);
  const prt_plan_tensor *output = prt_node_arg(model, node, prt_arg_count(node) - 1);
  return input != output && input->home != PRT_WEIGHT && input->offset == output->offset &&
         prt_bytes_of(model, input) && prt_bytes_of(model, output) &&
         prt_le64(input->offset) < boundary && prt_le64(node->scratch_offset) >= boundary;
}

static bool parts_are_apart(const packrt_model *model) {
  const size_t boundary = prt_fast_bytes(model);
  if (boundary & (model->alignment - 1) ||
      !prt_within(boundary, model->variable_bytes, (size_t)prt_le64(prt_arena_at(model, 0)->bytes)))
    return false;
  for (uint32_t i = 0; i < model->counts[PACKRT_TENSORS]; i++) {
    const prt_plan_tensor *tensor = prt_tensor_at(model, i);
    if (tensor->home != PRT_WEIGHT &&
        crosses(boundary, tensor->offset, prt_bytes_of(model, tensor)))
      return false;
  }
  for (uint32_t i = 0; i < model->counts[PACKRT_NODES]; i++) {
    const prt_plan_node *node = prt_node_at(model, i);
    if (node->scratch_bytes == UINT64_MAX) continue;
    if (crosses(boundary, node->scratch_offset, (size_t)prt_le64(node->scratch_bytes)) ||
        is_cut_off_from_scratch(model, node, boundary))
      return false;
  }
  return true;
}

packrt_status prt_check_parts(const packrt_model *model, packrt_error *error) {
  if (parts_are_apart(model)) return PACKRT_OK;
  return PACKRT_FAIL(error, PACKRT_MALFORMED,
                     "the plan is damaged: something lies in both parts of its arena");
}

static packrt_status check_part(const char *name, const void *memory, size_t size, size_t need,
                                packrt_error *error) {
  if (memory && size >= need) return PACKRT_OK;
  if (!memory) size = 0;
  return PRT_FAIL_SIZES(error, PACKRT_NO_MEMORY, need, size,
                        "the %s part of the arena needs %zu bytes, but %zu were given", name, need,
                        size);
}

packrt_status prt_start_in_two_parts(packrt_executor *executor, const packrt_model *model,
                                     packrt_executor_options options,
                                     const packrt_start_options *memory, packrt_error *error) {
  if (!PRT_TWO_PARTS)
    return PACKRT_FAIL(error, PACKRT_UNSUPPORTED, "this runtime was not exported with --fast-ram");
  const size_t fast_need = prt_fast_part_bytes(model);
  PACKRT_TRY(check_part("fast", memory->fast_arena, memory->fast_arena_bytes, fast_need, error));
  const size_t variables = options.variables ? 0 : model->variable_bytes;
  const size_t slow_variables = memory->fast_arena_bytes - fast_need < variables ? variables : 0;
  PACKRT_TRY(check_part("slow", memory->arena, memory->arena_bytes,
                        prt_add(prt_slow_part_bytes(model), slow_variables), error));

  uint8_t *fast = prt_align_pointer(memory->fast_arena, model->alignment);
  uint8_t *slow = prt_align_pointer(memory->arena, model->alignment);
  if (variables) {
    options.variables = slow_variables ? slow : fast + prt_fast_bytes(model);
    options.variable_bytes = variables;
  }
  uint8_t *addresses = slow + slow_variables;
  // Start-up touches no tensor, so it does not miss the bytes that are in the other part.
  PACKRT_TRY(packrt_executor_init(executor, model, &options, addresses + ADDRESS_BYTES,
                                  packrt_executor_bytes(model, &options), error));
  uint8_t *const parts[] = {
      [PRT_SLOW_PART] = executor->arenas[0],
      [PRT_FAST_PART] = fast,
      [PRT_COLUMNS] = fast + prt_fast_bytes(model) + (variables - slow_variables),
      [PRT_COLUMNS_END] = (uint8_t *)memory->fast_arena + memory->fast_arena_bytes,
  };
  executor->arenas = memcpy(addresses, (const void *)parts, sizeof parts);
  executor->in_two_parts = true;
  return PACKRT_OK;
}
