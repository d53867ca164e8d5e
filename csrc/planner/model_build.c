// Writing a graph out as a plan, beside its weights.
#include "../core/error.h"
#include "../core/executor.h"
#include "../core/tensor.h"
#include "asking.h"
#include "lifetimes.h"

enum { DEFAULT_ALIGNMENT = 64 };

// The model's memory holds the plan, a pointer to each weight, and the weights that are copied.
typedef struct builder {
  const uint32_t *counts;
  prt_graph *graph;
  packrt_build_options options;
  const void **weights;
  uint8_t *copies;
  packrt_model model;
} builder;

static void *section(const builder *b, int index) { return (void *)b->model.sections[index]; }

static bool must_swap(const prt_entry *entry) {
  return PRT_BIG_ENDIAN && entry->little_endian && entry->dtype.bits > 8;
}

static bool must_copy(const builder *b, const prt_entry *entry) {
  return b->options.copy_weights || must_swap(entry) ||
         !prt_is_aligned(entry->weight, b->options.alignment);
}

static size_t lay_out(builder *b, const packrt_graph *graph, const packrt_build_options *options,
                      uint8_t *base) {
  memset(b, 0, sizeof *b);
  b->counts = graph->counts;
  b->graph = graph->parsed;
  if (options) b->options = *options;
  if (!b->options.alignment) b->options.alignment = DEFAULT_ALIGNMENT;
  uint32_t *counts = b->model.counts;
  size_t copied = b->options.alignment - 1;
  for (uint32_t i = 0; i < b->counts[PRT_COUNT_ARG_NODES]; i++) {
    const prt_entry *entry = &b->graph->entries[b->graph->arg_nodes[i]];
    counts[entry->weight ? PACKRT_WEIGHTS : PACKRT_INPUTS]++;
    if (entry->weight && must_copy(b, entry))
      copied = prt_add(copied, prt_align(entry->bytes, b->options.alignment));
  }
  counts[PACKRT_ARENAS] = b->graph->device_count;
  counts[PACKRT_TENSORS] = b->graph->entry_count;
  counts[PACKRT_NODES] = b->counts[PRT_COUNT_CALLS];
  counts[PACKRT_FUNCTIONS] = b->graph->function_count;
  counts[PACKRT_OUTPUTS] = b->counts[PRT_COUNT_HEADS];
  counts[PRT_ARGS] = b->counts[PRT_COUNT_REFS];
  counts[PRT_DIMS] = b->graph->dim_count;
  counts[PRT_STRINGS] = b->counts[PRT_COUNT_STRINGS];
  prt_carver carver = {base, prt_plan_locate(&b->model, base)};
  if (base) memset(base, 0, carver.used);
  b->weights = prt_carve(&carver, counts[PACKRT_WEIGHTS], sizeof(void *));
  b->copies = prt_carve(&carver, copied, 1);
  return prt_add(carver.used, 7);
}

size_t packrt_model_bytes(const packrt_graph *graph, const packrt_build_options *options) {
  builder b;
  return graph->parsed ? lay_out(&b, graph, options, NULL) : 0;
}

static const void *place_weight(builder *b, const prt_entry *entry) {
  if (!must_copy(b, entry)) return entry->weight;
  uint8_t *copy = prt_align_pointer(b->copies, b->options.alignment);
  memcpy(copy, entry->weight, entry->bytes);
  if (must_swap(entry)) prt_swap_bytes(copy, entry->bytes, entry->dtype.bits / 8);
  b->copies = copy + entry->bytes;
  return copy;
}

// Lists the inputs, weights and outputs, and gives their roots a home.
static void write_ports(builder *b) {
  prt_plan_tensor *tensors = section(b, PACKRT_TENSORS);
  uint32_t inputs = 0;
  uint32_t weights = 0;
  for (uint32_t i = 0; i < b->counts[PRT_COUNT_ARG_NODES]; i++) {
    uint32_t index = b->graph->arg_nodes[i];
    const prt_entry *entry = &b->graph->entries[index];
    uint32_t slot = entry->weight ? weights++ : inputs++;
    prt_plan_index *list = section(b, entry->weight ? PACKRT_WEIGHTS : PACKRT_INPUTS);
    list[slot] = prt_le32(index);
    tensors[index].slot = prt_le32(slot);
    tensors[index].home = !entry->weight ? PRT_PORT : entry->device ? PRT_RESIDENT : PRT_WEIGHT;
    if (entry->weight) b->weights[slot] = place_weight(b, entry);
  }
  for (uint32_t i = 0; i < b->counts[PRT_COUNT_HEADS]; i++) {
    uint32_t index = b->graph->heads[i].entry;
    ((prt_plan_index *)section(b, PACKRT_OUTPUTS))[i] = prt_le32(index);
    prt_plan_tensor *root = &tensors[b->graph->entries[index].root];
    if (root->home != PRT_TEMPORARY) continue;
    root->home = PRT_PORT;
    root->slot = prt_le32(inputs + i);
  }
}

static packrt_status find_scratch(builder *b, const prt_node *node, size_t *bytes,
                                  packrt_error *error) {
  prt_graph *graph = b->graph;
  *bytes = 0;
  if (node->function >= PRT_COPY) return PACKRT_OK;
  const prt_function *function = &graph->functions[node->function];
  *bytes = function->scratch_bytes;
  if (!function->found || !function->found->prepare) return PACKRT_OK;
  // A device's node is prepared at start-up, when its driver is known.
  if (graph->entries[node->first_entry].device) return PACKRT_OK;
  packrt_needs needs = {0};
  PACKRT_TRY(prt_ask_node(&b->model, graph, node, b->options.functions, &needs, error));
  *bytes = needs.useful_scratch_bytes > needs.scratch_bytes ? needs.useful_scratch_bytes
                                                            : needs.scratch_bytes;
  return PACKRT_OK;
}

static packrt_status write_calls(builder *b, packrt_error *error) {
  prt_graph *graph = b->graph;
  for (uint32_t i = 0; i < graph->function_count; i++) {
    prt_function *function = &graph->functions[i];
    function->found = prt_table_find_near(b->options.functions, graph->strings + function->name, i);
    ((prt_plan_function *)section(b, PACKRT_FUNCTIONS))[i] =
        (prt_plan_function){prt_le32(function->name), prt_le32(function->compiler)};
  }
  for (uint32_t i = 0; i < b->counts[PRT_COUNT_REFS]; i++) {
    ((prt_plan_index *)section(b, PRT_ARGS))[i] = prt_le32(graph->refs[i].entry);
  }
  prt_plan_node *records = section(b, PACKRT_NODES);
  uint32_t written = 0;
  for (uint32_t i = 0; i < b->counts[PRT_COUNT_NODES]; i++) {
    const prt_node *node = &graph->nodes[i];
    if (!node->is_call) continue;
    prt_plan_node *record = &records[written];
    record->name = prt_le32(node->name);
    record->function = prt_le32(node->function);
    record->first_arg = prt_le32(node->first_ref);
    record->input_count = prt_le16((uint16_t)node->input_count);
    record->output_count = prt_le16((uint16_t)node->output_count);
    size_t scratch;
    packrt_status status = find_scratch(b, node, &scratch, error);
    if (status != PACKRT_OK) return prt_blame_node(&b->model, written, status, error);
    record->scratch_bytes = scratch == SIZE_MAX ? UINT64_MAX : prt_le64(scratch);
    written++;
  }
  return PACKRT_OK;
}

// A root comes before its views, which share its home.
static void write_tensors(const builder *b) {
  prt_plan_tensor *tensors = section(b, PACKRT_TENSORS);
  for (uint32_t i = 0; i < b->graph->entry_count; i++) {
    const prt_entry *entry = &b->graph->entries[i];
    prt_plan_tensor *tensor = &tensors[i];
    *tensor = tensors[entry->root];
    tensor->dtype = entry->dtype;
    if (PRT_BIG_ENDIAN) tensor->dtype.lanes = prt_le16(entry->dtype.lanes);
    tensor->name = prt_le32(entry->name);
    tensor->first_dim = prt_le32(entry->first_dim);
    tensor->rank = (uint8_t)entry->rank;
    tensor->arena = (uint8_t)entry->device;
  }
  size_t bytes = b->graph->dim_count * sizeof(int64_t);
  memcpy(section(b, PRT_DIMS), b->graph->dims, bytes);
  if (PRT_BIG_ENDIAN) prt_swap_bytes(section(b, PRT_DIMS), bytes, sizeof(int64_t));
}

packrt_status packrt_model_build(packrt_model *model, packrt_graph *graph,
                                 const packrt_build_options *options, void *memory, size_t size,
                                 packrt_error *error) {
  model->plan = NULL;
  PACKRT_TRY(prt_graph_check_read(graph, error));
  uint32_t alignment = options ? options->alignment : 0;
  if (alignment && !prt_valid_alignment(alignment)) {
    return PACKRT_FAIL(error, PACKRT_MISMATCH,
                       "the alignment must be a power of two from 8 to 4096, not %u",
                       (unsigned)alignment);
  }
  PACKRT_TRY(prt_check_memory(memory, size, packrt_model_bytes(graph, options), error));
  builder b;
  prt_plan_header *header = (prt_plan_header *)prt_align_pointer(memory, 8);
  lay_out(&b, graph, options, (uint8_t *)header);
  b.model.plan = header;
  b.model.weights = b.weights;
  b.model.alignment = b.options.alignment;
  b.model.flags = b.options.reuse_inputs ? PRT_PLAN_REUSES_INPUTS : 0;
  b.model.widest_call = b.counts[PRT_COUNT_WIDEST];
  header->alignment = prt_le32(b.model.alignment);
  header->flags = prt_le32(b.model.flags);
  header->widest_call = prt_le32(b.model.widest_call);
  memcpy(header->counts, b.model.counts, sizeof header->counts);
  if (PRT_BIG_ENDIAN) prt_swap_bytes(header->counts, sizeof header->counts, sizeof(uint32_t));
  memcpy(section(&b, PRT_STRINGS), b.graph->strings, b.counts[PRT_COUNT_STRINGS]);

  PRT_SET(error, status, PACKRT_OK);
  write_ports(&b);
  PACKRT_TRY(write_calls(&b, error));
  for (uint32_t arena = 0; arena < b.graph->device_count; arena++) {
    PACKRT_TRY(prt_plan_arena_offsets(&b.model, b.graph, arena, error));
  }
  if (b.graph->finish_plan) PACKRT_TRY(b.graph->finish_plan(&b.model, b.graph, error));
  write_tensors(&b);
  *model = b.model;
  return PACKRT_OK;
}
