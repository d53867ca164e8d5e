// Turning a graph's arguments into weights.
#include "../core/error.h"
#include "../core/tensor.h"
#include "graph.h"
#include "packrt/stack.h"

typedef packrt_status tensor_check(const packrt_tensor *wanted, const packrt_tensor *given,
                                   const char *name, packrt_error *error);

static packrt_status bind(prt_graph *parsed, uint32_t slot, const packrt_tensor *value,
                          size_t bytes, bool little_endian, tensor_check *check,
                          packrt_error *error) {
  for (; slot; slot = parsed->entries[slot - 1].same_name) {
    prt_entry *entry = &parsed->entries[slot - 1];
    const char *name = parsed->strings + entry->name;
    packrt_tensor wanted;
    prt_describe_entry(parsed, entry, &wanted);
    PACKRT_TRY(check(&wanted, value, name, error));
    if (bytes != entry->bytes) {
      return PRT_FAIL_SIZES(error, PACKRT_MISMATCH, entry->bytes, bytes,
                            "the weight '%s' needs %zu bytes, but has %zu", name, entry->bytes,
                            bytes);
    }
    // An empty tensor may come without data, but a weight is known by its pointer.
    entry->weight =
        bytes ? (const uint8_t *)value->data + (size_t)value->byte_offset : (const uint8_t *)"";
    entry->little_endian = little_endian;
  }
  return PACKRT_OK;
}

packrt_status packrt_graph_bind_params(packrt_graph *graph, const packrt_params *params,
                                       packrt_error *error) {
  PACKRT_TRY(prt_graph_check_read(graph, error));
  if (!params->end) return PACKRT_FAIL(error, PACKRT_NOT_READY, "the params did not open");
  if (!params->data) {
    return PACKRT_FAIL(error, PACKRT_UNSUPPORTED,
                       "params behind a source must be read and bound one by one");
  }
  packrt_params cursor = *params;
  packrt_param param;
  while (packrt_params_next(&cursor, &param)) {
    uint32_t slot = *prt_graph_slot(graph->parsed, false, param.name, param.name_bytes);
    uintptr_t earlier = slot ? (uintptr_t)graph->parsed->entries[slot - 1].weight : 0;
    if (earlier >= (uintptr_t)params->data && earlier < (uintptr_t)param.data) {
      return PACKRT_FAIL(error, PACKRT_MALFORMED, "params: duplicate name '%.*s'",
                         (int)param.name_bytes, param.name);
    }
    packrt_tensor value = {
        .data = (void *)param.data, .rank = param.rank, .dtype = param.dtype, .shape = param.shape};
    PACKRT_TRY(bind(graph->parsed, slot, &value, param.bytes, true, prt_check_same_type, error));
  }
  return PACKRT_OK;
}

packrt_status packrt_graph_bind_weight(packrt_graph *graph, const char *name,
                                       const packrt_tensor *value, packrt_error *error) {
  PACKRT_TRY(prt_graph_check_read(graph, error));
  uint32_t slot = *prt_graph_slot(graph->parsed, false, name, strlen(name));
  if (!slot) return PACKRT_FAIL(error, PACKRT_NOT_FOUND, "the graph has no argument '%s'", name);
  return bind(graph->parsed, slot, value, value->data ? packrt_tensor_bytes(value) : 0, false,
              prt_check_same, error);
}

packrt_status packrt_graph_bind_linked(packrt_graph *graph, const packrt_table *functions,
                                       packrt_error *error) {
  static const char lookup[] = "_lookup_linked_param";
  PACKRT_TRY(prt_graph_check_read(graph, error));
  if (!packrt_table_find(functions, lookup)) return PACKRT_OK;
  packrt_value slots[2];
  packrt_stack stack;
  packrt_stack_init(&stack, slots, PACKRT_COUNT(slots), functions);
  for (uint32_t i = 0; i < graph->counts[PRT_COUNT_ARG_NODES]; i++) {
    prt_entry *entry = &graph->parsed->entries[graph->parsed->arg_nodes[i]];
    if (entry->weight) continue;
    packrt_value found;
    packrt_push_int(&stack, (int32_t)entry->storage_id);
    PACKRT_TRY(packrt_stack_call(&stack, lookup, PACKRT_TYPE_ANY, &found, error));
    if (found.type == PACKRT_TYPE_HANDLE) entry->weight = found.as.handle;
  }
  return PACKRT_OK;
}
