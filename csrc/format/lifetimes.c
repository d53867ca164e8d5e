// When each tensor and each node's scratch lives, and from that, where.
#include "../core/error.h"
#include "graph.h"

typedef struct timeline {
  const packrt_model *model;
  prt_graph *graph;
  uint32_t arena;
  uint32_t block_count;
  size_t total_bytes;
  size_t resident_bytes;
} timeline;

static uint32_t add_block(timeline *t, size_t bytes, uint32_t step) {
  bytes = prt_align(bytes, t->model->alignment);
  t->total_bytes = prt_add(t->total_bytes, bytes);
  t->graph->blocks[t->block_count] = (prt_block){.bytes = bytes, .first = step, .last = step};
  return t->block_count++;
}

// A tensor lives from the first step that mentions it, or any view of it, to the last.
static void mention(timeline *t, uint32_t tensor, uint32_t step) {
  uint32_t root = t->graph->entries[tensor].root;
  prt_entry *entry = &t->graph->entries[root];
  if (entry->device != t->arena || !entry->bytes) return;
  if (prt_tensor_at(t->model, root)->home >= PRT_WEIGHT) return;
  if (entry->block == PRT_NONE) entry->block = add_block(t, entry->bytes, step);
  t->graph->blocks[entry->block].last = step;
}

static void mention_list(timeline *t, int list, uint32_t step) {
  for (uint32_t i = 0; i < t->model->counts[list]; i++)
    mention(t, prt_index_at(t->model, list, i), step);
}

static bool has_scratch(const timeline *t, const prt_plan_node *node) {
  return t->arena == 0 && node->scratch_bytes && node->scratch_bytes != UINT64_MAX;
}

packrt_status prt_plan_arena_offsets(const packrt_model *model, prt_graph *parsed, uint32_t arena,
                                     packrt_error *error) {
  timeline t = {.model = model, .graph = parsed, .arena = arena};
  prt_plan_tensor *tensors = (prt_plan_tensor *)prt_tensor_at(model, 0);
  prt_plan_node *nodes = (prt_plan_node *)prt_node_at(model, 0);
  const uint32_t end = model->counts[PACKRT_NODES];
  for (uint32_t i = 0; i < parsed->entry_count; i++) {
    prt_entry *entry = &parsed->entries[i];
    entry->block = PRT_NONE;
    if (tensors[i].home != PRT_RESIDENT || entry->device != arena) continue;
    tensors[i].offset = prt_le64(t.resident_bytes);
    t.resident_bytes = prt_add(t.resident_bytes, prt_align(entry->bytes, model->alignment));
  }

  // A tight packing is only worth its time when the scratch is known too.
  bool thorough = true;
  mention_list(&t, PACKRT_INPUTS, 0);
  for (uint32_t step = 0; step < end; step++) {
    prt_plan_node *node = &nodes[step];
    for (uint32_t i = 0; i < prt_arg_count(node); i++) {
      mention(&t, prt_index_at(model, PRT_ARGS, prt_le32(node->first_arg) + i), step);
    }
    if (node->scratch_bytes == UINT64_MAX) thorough = false;
    // Holds the block's index until its offset is known.
    if (has_scratch(&t, node))
      node->scratch_offset = add_block(&t, (size_t)prt_le64(node->scratch_bytes), step);
  }
  mention_list(&t, PACKRT_OUTPUTS, end);
  if (!(model->flags & PRT_PLAN_REUSES_INPUTS)) mention_list(&t, PACKRT_INPUTS, end);
  if (prt_add(t.total_bytes, t.resident_bytes) == SIZE_MAX) {
    return PACKRT_FAIL(error, PACKRT_TOO_LARGE, "the tensors are too large to address");
  }

  size_t height =
      prt_place_blocks(parsed->blocks, t.block_count, parsed->live_bytes, end + 1, thorough);
  for (uint32_t i = 0; i < parsed->entry_count; i++) {
    uint32_t block = parsed->entries[i].block;
    if (block != PRT_NONE)
      tensors[i].offset = prt_le64(t.resident_bytes + parsed->blocks[block].offset);
  }
  for (prt_plan_node *node = nodes; node < nodes + end; node++) {
    if (!has_scratch(&t, node)) continue;
    node->scratch_offset = prt_le64(t.resident_bytes + parsed->blocks[node->scratch_offset].offset);
  }
  *(prt_plan_arena *)prt_arena_at(model, arena) = (prt_plan_arena){
      .device = prt_le32(parsed->devices[arena]),
      .bytes = prt_le64(t.resident_bytes + height),
      .resident_bytes = prt_le64(t.resident_bytes),
  };
  return PACKRT_OK;
}
