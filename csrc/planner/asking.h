// Asking a node's function what it needs, while its plan is being written.
#ifndef PRT_ASKING_H
#define PRT_ASKING_H

#include "../format/graph.h"

// The node's function has been found, and has a `prepare`.
static inline packrt_status prt_ask_node(const packrt_model *model, const prt_graph *graph,
                                         const prt_node *node, const packrt_table *table,
                                         packrt_needs *needs, packrt_error *error) {
  packrt_call call = {.function = graph->functions[node->function].found,
                      .args = graph->values,
                      .count = (int32_t)(node->input_count + node->output_count),
                      .output_count = (int32_t)node->output_count,
                      .error = error,
                      .table = table};
  for (int32_t i = 0; i < call.count; i++) {
    const prt_entry *entry = &graph->entries[graph->refs[node->first_ref + (uint32_t)i].entry];
    const prt_plan_tensor *root = prt_tensor_at(model, entry->root);
    packrt_tensor *tensor = &graph->tensors[i];
    prt_describe_entry(graph, entry, tensor);
    if (root->home == PRT_WEIGHT) tensor->data = (void *)model->weights[prt_le32(root->slot)];
    graph->values[i] = (packrt_value){.type = PACKRT_TYPE_TENSOR, .as.tensor = tensor};
  }
  return call.function->prepare(&call, needs);
}

#endif
