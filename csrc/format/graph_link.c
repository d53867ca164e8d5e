// The meaning of a parsed graph: references, sizes, views, functions and devices.
#include "../core/error.h"
#include "../core/tensor.h"
#include "graph.h"

// Without messages, prt_graph_link records whichever status comes back.
#if PRT_MESSAGES
#define REFUSE PACKRT_FAIL
#else
#define REFUSE(error, status, ...) (PACKRT_NOTE(error, __VA_ARGS__), status)
#endif

uint32_t *prt_graph_slot(const prt_graph *parsed, bool function, const char *name, size_t length) {
  uint32_t hash = 2166136261U;
  for (size_t i = 0; i < length; i++) hash = (hash ^ (uint8_t)name[i]) * 16777619U;
  for (hash ^= hash >> 15;; hash++) {
    uint32_t *slot =
        (function ? parsed->function_slots : parsed->argument_slots) + (hash & parsed->slot_mask);
    if (!*slot) return slot;
    const char *held = parsed->strings + (function ? parsed->functions[*slot - 1].name
                                                   : parsed->entries[*slot - 1].name);
    if (strlen(held) == length && memcmp(held, name, length) == 0) return slot;
  }
}

static uint32_t *slot_of(const prt_graph *parsed, bool function, uint32_t name) {
  return prt_graph_slot(parsed, function, parsed->strings + name, strlen(parsed->strings + name));
}

void prt_describe_entry(const prt_graph *parsed, const prt_entry *entry, packrt_tensor *tensor) {
  *tensor = (packrt_tensor){.device.type = (int32_t)parsed->devices[entry->device],
                            .rank = (int32_t)entry->rank,
                            .dtype = entry->dtype,
                            .shape = parsed->dims + entry->first_dim};
}

// Replaces the entry's device type by the index of its arena.
static packrt_status link_entry(prt_graph *parsed, prt_entry *entry, packrt_error *error) {
  entry->bytes = prt_shape_bytes(prt_element_bytes(entry->dtype), (int32_t)entry->rank,
                                 parsed->dims + entry->first_dim, false);
  if (entry->bytes == SIZE_MAX) {
    return REFUSE(error, PACKRT_TOO_LARGE, "a tensor is over 1 TiB, or too large to address");
  }
  // Some writers leave 0 for the default device.
  uint32_t type = entry->device ? entry->device : PACKRT_DEVICE_CPU;
  uint32_t arena = 0;
  while (arena < parsed->device_count && parsed->devices[arena] != type) arena++;
  if (arena == PRT_MAX_DEVICES) return REFUSE(error, PACKRT_TOO_LARGE, "over 8 device types");
  if (arena == parsed->device_count) parsed->device_count++;
  parsed->devices[arena] = type;
  entry->device = arena;
  return PACKRT_OK;
}

static packrt_status link_ref(const prt_graph *parsed, prt_ref *ref, uint32_t earlier_nodes,
                              packrt_error *error) {
  if (ref->node >= earlier_nodes || ref->entry >= parsed->nodes[ref->node].output_count) {
    return REFUSE(error, PACKRT_MALFORMED, "no earlier node %u has an output %u",
                  (unsigned)ref->node, (unsigned)ref->entry);
  }
  ref->entry += parsed->nodes[ref->node].first_entry;
  return PACKRT_OK;
}

static packrt_status link_view_or_copy(prt_graph *parsed, const prt_node *node,
                                       packrt_error *error) {
  bool is_view = node->function == PRT_NOP;
  // TVM lists a reshape's constant shape as a further input of its `__nop`.
  bool arity = node->output_count == 1 && (is_view ? node->input_count : node->input_count == 1);
  // With no input, this is the first output.
  const prt_entry *from = &parsed->entries[parsed->refs[node->first_ref].entry];
  prt_entry *to = &parsed->entries[node->first_entry];
  if (!arity || from->bytes != to->bytes || (is_view && from->device != to->device)) {
    return REFUSE(error, PACKRT_MALFORMED, "'%s' needs an input and one output of the same size%s",
                  is_view ? "__nop" : "__copy", is_view ? " and device" : "");
  }
  if (is_view) to->root = from->root;
  return PACKRT_OK;
}

static void flatten(prt_graph *parsed, prt_ref *ref) {
  prt_entry *view = &parsed->entries[parsed->entry_count];
  *view = parsed->entries[ref->entry];
  view->is_argument = false;
  view->rank = 1;
  view->first_dim = parsed->dim_count;
  parsed->dims[parsed->dim_count++] = (int64_t)(view->bytes / prt_element_bytes(view->dtype));
  ref->entry = parsed->entry_count++;
}

static packrt_status link_call(prt_graph *parsed, uint32_t index, packrt_error *error) {
  prt_node *node = &parsed->nodes[index];
  prt_ref *refs = parsed->refs + node->first_ref;
  uint32_t count = node->input_count + node->output_count;
  for (uint32_t i = 0; i < count; i++) {
    if (i < node->input_count) {
      PACKRT_TRY(link_ref(parsed, &refs[i], index, error));
    } else {
      refs[i].entry = node->first_entry + i - node->input_count;
    }
  }
  const char *name = parsed->strings + node->function;
  bool is_view = strcmp(name, "__nop") == 0;
  if (is_view || strcmp(name, "__copy") == 0) {
    node->function = is_view ? PRT_NOP : PRT_COPY;
    return link_view_or_copy(parsed, node, error);
  }
  uint32_t *slot = slot_of(parsed, true, node->function);
  if (!*slot) {
    parsed->functions[parsed->function_count] =
        (prt_function){node->function, node->compiler, SIZE_MAX, NULL};
    *slot = ++parsed->function_count;
  }
  node->function = *slot - 1;
  for (uint32_t i = 0; node->flatten && i < count; i++) flatten(parsed, &refs[i]);
  return PACKRT_OK;
}

static packrt_status link_node(prt_graph *parsed, uint32_t index, packrt_error *error) {
  const prt_node *node = &parsed->nodes[index];
  uint32_t end = node->first_entry + node->output_count;
  if (parsed->has_row_ptr &&
      (parsed->row_ptr[index] != node->first_entry || parsed->row_ptr[index + 1] != end)) {
    return REFUSE(error, PACKRT_MALFORMED, "'node_row_ptr' disagrees with 'num_outputs'");
  }
  for (uint32_t i = node->first_entry; i < end; i++) {
    parsed->entries[i].name = node->name;
    parsed->entries[i].root = i;
    PACKRT_TRY(link_entry(parsed, &parsed->entries[i], error));
  }
  return node->is_call ? link_call(parsed, index, error) : PACKRT_OK;
}

static packrt_status link_arguments(const uint32_t *counts, prt_graph *parsed,
                                    packrt_error *error) {
  uint32_t linked = 0;
  for (; linked < counts[PRT_COUNT_ARG_NODES]; linked++) {
    uint32_t *argument = &parsed->arg_nodes[linked];
    if (*argument >= counts[PRT_COUNT_NODES] || parsed->nodes[*argument].is_call) break;
    *argument = parsed->nodes[*argument].first_entry;
    prt_entry *entry = &parsed->entries[*argument];
    if (entry->is_argument) break;
    entry->is_argument = true;
    uint32_t *slot = slot_of(parsed, false, entry->name);
    entry->same_name = *slot;
    *slot = *argument + 1;
  }
  if (linked == counts[PRT_COUNT_ARG_NODES] &&
      linked + counts[PRT_COUNT_CALLS] == counts[PRT_COUNT_NODES])
    return PACKRT_OK;
  return PACKRT_FAIL(error, PACKRT_MALFORMED,
                     "'arg_nodes' must list each 'null' node once, and no other");
}

packrt_status prt_graph_link(const packrt_graph *graph, prt_graph *parsed, packrt_error *error) {
  const uint32_t *counts = graph->counts;
  parsed->entry_count = counts[PRT_COUNT_ENTRIES];
  parsed->dim_count = counts[PRT_COUNT_DIMS];
  parsed->devices[0] = PACKRT_DEVICE_CPU;
  parsed->device_count = 1;
  for (uint32_t i = 0; i < counts[PRT_COUNT_NODES]; i++) {
    packrt_status status = link_node(parsed, i, error);
    if (status == PACKRT_OK) continue;
    if (!PRT_MESSAGES) packrt_error_set(error, status);
    PACKRT_NOTE(error, " (at node %u of the graph JSON, '%s')", (unsigned)i,
                parsed->strings + parsed->nodes[i].name);
    PRT_SET(error, node, (int32_t)i);
    return status;
  }
  for (uint32_t i = 0; i < counts[PRT_COUNT_HEADS]; i++) {
    if (link_ref(parsed, &parsed->heads[i], counts[PRT_COUNT_NODES], error) == PACKRT_OK) continue;
    PACKRT_NOTE(error, " (at item %u of 'heads')", (unsigned)i);
    return PRT_MESSAGES ? PACKRT_MALFORMED : packrt_error_set(error, PACKRT_MALFORMED);
  }
  return link_arguments(counts, parsed, error);
}
