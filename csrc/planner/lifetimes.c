// When each tensor and each node's scratch lives, and from that, where.
#include "lifetimes.h"

#include "../core/error.h"
#include "planner.h"

typedef struct timeline {
  const packrt_model *model;
  prt_graph *graph;
  uint32_t arena;
  uint32_t block_count;
  uint32_t step;
  size_t total_bytes;
} timeline;

// `destination` is the plan's field that is to get the block's offset.
static prt_block *add_block(timeline *t, size_t bytes, uint64_t *destination) {
  prt_block *block = &t->graph->blocks[t->block_count++];
  block->bytes = prt_align(bytes, t->model->alignment);
  block->first = block->last = t->step;
  block->destination = destination;
  t->total_bytes = prt_add(t->total_bytes, block->bytes);
  return block;
}

// A tensor lives from the first step that mentions it, or any view of it, to the last.
static void mention(timeline *t, int list, uint32_t first, uint32_t count) {
  for (uint32_t i = first; i < first + count; i++) {
    uint32_t root = t->graph->entries[prt_index_at(t->model, list, i)].root;
    prt_entry *entry = &t->graph->entries[root];
    prt_plan_tensor *tensor = (prt_plan_tensor *)prt_tensor_at(t->model, root);
    if (entry->device != t->arena || !entry->bytes || prt_is_constant(tensor) || entry->is_variable)
      continue;
    if (!entry->block) entry->block = add_block(t, entry->bytes, &tensor->offset);
    entry->block->last = t->step > entry->loop_end ? t->step : entry->loop_end;
  }
}

static void mention_all(timeline *t, int list) { mention(t, list, 0, t->model->counts[list]); }

packrt_status prt_plan_arena_offsets(const packrt_model *model, prt_graph *parsed, uint32_t arena,
                                     packrt_error *error) {
  size_t resident_bytes = 0;
  for (uint32_t i = 0; i < parsed->entry_count; i++) {
    prt_entry *entry = &parsed->entries[i];
    prt_plan_tensor *tensor = (prt_plan_tensor *)prt_tensor_at(model, i);
    entry->block = NULL;
    if (tensor->home != PRT_RESIDENT || entry->device != arena) continue;
    tensor->offset = prt_le64(resident_bytes);
    resident_bytes = prt_add(resident_bytes, prt_align(entry->bytes, model->alignment));
  }

  timeline t = {.model = model, .graph = parsed, .arena = arena, .total_bytes = resident_bytes};
  // A tight packing is only worth its time when the scratch is known too.
  bool thorough = true;
  mention_all(&t, PACKRT_INPUTS);
  for (; t.step < model->counts[PACKRT_NODES]; t.step++) {
    prt_plan_node *node = (prt_plan_node *)prt_node_at(model, t.step);
    mention(&t, PRT_ARGS, prt_le32(node->first_arg), prt_arg_count(node));
    size_t scratch = (size_t)prt_le64(node->scratch_bytes);
    if (scratch == SIZE_MAX) {
      thorough = false;
    } else if (scratch && arena == 0) {
      add_block(&t, scratch, &node->scratch_offset);
    }
  }
  mention_all(&t, PACKRT_OUTPUTS);
  if (!(model->flags & PRT_PLAN_REUSES_INPUTS)) mention_all(&t, PACKRT_INPUTS);
  if (t.total_bytes == SIZE_MAX) {
    return PACKRT_FAIL(error, PACKRT_TOO_LARGE, "the tensors are too large to address");
  }

  size_t height =
      prt_place_blocks(parsed->blocks, t.block_count, parsed->live_bytes, t.step + 1, thorough);
  for (const prt_block *block = parsed->blocks; t.block_count--; block++) {
    *(uint64_t PRT_RECORD *)block->destination = prt_le64(resident_bytes + block->offset);
  }
  prt_plan_arena *record = (prt_plan_arena *)prt_arena_at(model, arena);
  record->device = prt_le32(parsed->devices[arena]);
  record->bytes = prt_le64(resident_bytes + height);
  record->resident_bytes = prt_le64(resident_bytes);
  return PACKRT_OK;
}
