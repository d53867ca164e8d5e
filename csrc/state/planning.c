// The variables and loops of graph JSON: which tensors share memory, and for how long.
#include "../format/graph.h"
#include "state.h"

static bool calls(const prt_graph *graph, const prt_node *node, const char *kernel) {
  return node->is_call && node->function < PRT_COPY &&
         strcmp(graph->strings + graph->functions[node->function].name, kernel) == 0;
}

static packrt_status refuse(const prt_graph *graph, const prt_node *node, const char *why,
                            packrt_error *error) {
  (void)PACKRT_FAIL(error, PACKRT_MALFORMED, "%s (at node %u of the graph JSON, '%s')", why,
                    (unsigned)(node - graph->nodes), graph->strings + node->name);
  PRT_SET(error, node, (int32_t)(node - graph->nodes));
  return PACKRT_MALFORMED;
}

// An output whose storage_id is the index of a variable or a carried value overwrites that.
static packrt_status share_storage(prt_graph *graph, const prt_node *node, packrt_error *error) {
  prt_entry *first = &graph->entries[node->first_entry];
  first->is_variable = calls(graph, node, PRT_VARIABLE_KERNEL);
  first->is_carried = calls(graph, node, PRT_CARRIED_KERNEL);
  if (first->is_variable || first->is_carried) {
    if (first->storage_id == node->first_entry && !first->device) return PACKRT_OK;
    return refuse(graph, node, "state must be on the CPU, with its own index as its storage_id",
                  error);
  }
  if (!node->is_call || node->function == PRT_NOP) return PACKRT_OK;
  for (prt_entry *output = first; output < first + node->output_count; output++) {
    if (output->storage_id >= node->first_entry) continue;
    const prt_entry *target = &graph->entries[output->storage_id];
    if (!target->is_variable && !target->is_carried) continue;
    if (target->bytes != output->bytes || output->device)
      return refuse(graph, node, "an output differs in size or device from its storage", error);
    output->root = output->storage_id;
  }
  return PACKRT_OK;
}

typedef struct open_loop {
  uint32_t last_carried;  // an entry; every later one is made inside the loop, or after it
  uint32_t last_step;
} open_loop;

// What a loop uses from outside must live to its end. `loops` has the outermost first.
static void keep_arguments(prt_graph *graph, const prt_node *node, const open_loop *loops,
                           uint32_t depth) {
  for (uint32_t i = 0; i < node->input_count + node->output_count; i++) {
    uint32_t root = graph->entries[graph->refs[node->first_ref + i].entry].root;
    prt_entry *entry = &graph->entries[root];
    for (const open_loop *loop = loops; loop < loops + depth; loop++) {
      bool outside = entry->is_argument || root <= loop->last_carried;
      if (outside && entry->loop_end < loop->last_step) entry->loop_end = loop->last_step;
    }
  }
}

// Goes backwards, since a loop is known by its end. Start-up checks that loops nest properly.
static packrt_status extend_lives(const packrt_graph *counted, packrt_error *error) {
  prt_graph *graph = counted->parsed;
  open_loop loops[PRT_MAX_LOOP_DEPTH];
  uint32_t depth = 0;
  uint32_t step = counted->counts[PRT_COUNT_CALLS];
  for (uint32_t index = counted->counts[PRT_COUNT_NODES]; index--;) {
    const prt_node *node = &graph->nodes[index];
    if (!node->is_call) continue;
    step--;
    while (depth && node->first_entry <= loops[depth - 1].last_carried) depth--;
    if (calls(graph, node, PRT_REPEAT_KERNEL)) {
      if (depth == PRT_MAX_LOOP_DEPTH) return refuse(graph, node, "loops nest too deep", error);
      const prt_ref *inputs = graph->refs + node->first_ref;
      if (node->input_count < 2 || node->flatten ||
          !graph->entries[inputs[node->input_count - 2].entry].is_carried)
        return refuse(graph, node, "a loop needs carried values, and then a count", error);
      loops[depth++] = (open_loop){inputs[node->input_count - 2].entry, step};
    }
    keep_arguments(graph, node, loops, depth);
  }
  return PACKRT_OK;
}

static packrt_status place_variables(packrt_model *model, prt_graph *graph, packrt_error *error) {
  prt_plan_arena *arena = (prt_plan_arena *)prt_arena_at(model, 0);
  const size_t start = (size_t)prt_le64(arena->bytes);
  size_t end = start;
  uint32_t count = 0;
  for (uint32_t i = 0; i < graph->entry_count; i++) {
    if (!graph->entries[i].is_variable || graph->entries[i].root != i) continue;
    prt_plan_tensor *tensor = (prt_plan_tensor *)prt_tensor_at(model, i);
    tensor->home = PRT_VARIABLE;
    tensor->slot = prt_le32(count);
    tensor->offset = prt_le64(end);
    end = prt_add(end, prt_align(graph->entries[i].bytes, model->alignment));
    count++;
  }
  if (end == SIZE_MAX || end - start > INT32_MAX)
    return PACKRT_FAIL(error, PACKRT_TOO_LARGE, "the variables take 2 GiB or more");
  arena->bytes = prt_le64(end);
  model->variable_bytes = (uint32_t)(end - start);
  model->flags |= PRT_PLAN_HAS_STATE;
  prt_plan_header *header = (prt_plan_header *)model->plan;
  header->variable_bytes = prt_le32(model->variable_bytes);
  header->flags = prt_le32(model->flags);
  return PACKRT_OK;
}

static bool has_function(const prt_graph *graph, const char *name) {
  return *prt_graph_slot(graph, true, name, strlen(name)) != 0;
}

packrt_status packrt_graph_bind_state(packrt_graph *graph, packrt_error *error) {
  PACKRT_TRY(prt_graph_check_read(graph, error));
  prt_graph *parsed = graph->parsed;
  if (!has_function(parsed, PRT_VARIABLE_KERNEL) && !has_function(parsed, PRT_REPEAT_KERNEL))
    return PACKRT_OK;
  for (uint32_t i = 0; i < graph->counts[PRT_COUNT_NODES]; i++)
    PACKRT_TRY(share_storage(parsed, &parsed->nodes[i], error));
  // Views follow what they view.
  for (prt_entry *entry = parsed->entries; entry < parsed->entries + parsed->entry_count; entry++)
    entry->root = parsed->entries[entry->root].root;
  PACKRT_TRY(extend_lives(graph, error));
  parsed->place_variables = place_variables;
  if (!parsed->overlap) parsed->finish_plan = place_variables;
  return PACKRT_OK;
}
