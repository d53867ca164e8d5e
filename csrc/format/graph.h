// A graph as it is held between reading the JSON and building the plan.
#ifndef PRT_GRAPH_H
#define PRT_GRAPH_H

#include "../core/plan.h"
#include "block.h"
#include "packrt/graph.h"

enum {
  PRT_MAX_NAME_BYTES = 65535,
  PRT_MAX_CALL_ARGS = 65535,  // inputs, and outputs
  PRT_MAX_ITEMS = 1 << 22,    // nodes, tensors, and references to them
};

// What the first pass over the JSON counts: indices into packrt_graph.counts.
enum {
  PRT_COUNT_NODES,
  PRT_COUNT_ENTRIES,
  PRT_COUNT_REFS,  // every node's inputs and outputs
  PRT_COUNT_ARG_NODES,
  PRT_COUNT_HEADS,
  PRT_COUNT_DIMS,
  PRT_COUNT_STRINGS,
  PRT_COUNT_FLATTENED,  // references of nodes with `flatten_data`
  PRT_COUNT_WIDEST,
  PRT_COUNT_CALLS,
  PRT_COUNTS
};

// A tensor. The JSON's come first, in its order; flattened views follow.
typedef struct prt_entry {
  const void *weight;  // NULL unless bound
  size_t bytes;
  prt_block *block;  // the planner's
  bool is_argument;
  bool is_variable;
  bool is_carried;
  bool little_endian;  // of `weight`; otherwise it is in this machine's order
  packrt_dtype dtype;
  uint32_t name;
  uint32_t first_dim;
  uint32_t rank;
  uint32_t storage_id;
  uint32_t device;     // its type; once checked, its arena
  uint32_t root;       // the entry whose memory this is
  uint32_t same_name;  // another argument of this name, plus one, or 0
  uint32_t loop_end;   // the last step of a loop that it must live through, or 0
} prt_entry;

typedef struct prt_node {
  uint32_t name;
  uint32_t function;  // its name, then its index, PRT_NOP or PRT_COPY
  uint32_t compiler;
  uint32_t first_ref;
  uint32_t input_count;
  uint32_t output_count;
  uint32_t first_entry;
  bool is_call;
  bool flatten;
} prt_node;

// Once checked, `entry` is an entry's index; before, it is an output of `node`.
typedef struct prt_ref {
  uint32_t node;
  uint32_t entry;
} prt_ref;

typedef struct prt_function {
  uint32_t name;
  uint32_t compiler;
  size_t scratch_bytes;  // SIZE_MAX if unknown
  const packrt_function *found;
} prt_function;

struct prt_graph;
typedef packrt_status (*prt_plan_step)(packrt_model *model, struct prt_graph *parsed,
                                       packrt_error *error);

typedef struct prt_graph {
  prt_node *nodes;
  prt_entry *entries;
  prt_ref *refs;
  prt_ref *heads;
  uint32_t *arg_nodes;  // once checked, the arguments' entries
  uint32_t *row_ptr;
  int64_t *dims;
  char *strings;
  prt_function *functions;
  uint32_t *argument_slots;  // hash tables by name, of an index plus one
  uint32_t *function_slots;
  uint32_t slot_mask;
  uint32_t entry_count;  // with the flattened views
  uint32_t dim_count;
  uint32_t function_count;
  uint32_t device_count;
  uint32_t devices[PRT_MAX_DEVICES];
  bool has_row_ptr;
  // Completes a plan whose tensors are placed apart. Each of the two calls below sets it, so that a
  // program links only what it asks for. With both, planning overlap goes on to the variables.
  prt_plan_step finish_plan;
  prt_plan_step place_variables;  // from packrt_graph_bind_state
  struct prt_overlap *overlap;    // from packrt_graph_allow_overlap
  // Working space for packrt_model_build.
  prt_block *blocks;
  size_t *live_bytes;
  packrt_value *values;
  packrt_tensor *tensors;
} prt_graph;

// One pass over the JSON. Without `parsed` it only counts; with it, it fills the arrays.
packrt_status prt_graph_parse(packrt_graph *graph, prt_graph *parsed, packrt_error *error);

// Opens a graph with counts that are guessed from its size, which saves a pass. If reading it then
// fails, for whatever reason, it must be opened and read properly.
void prt_graph_guess(packrt_graph *graph, const void *json, size_t size);

// Checks and resolves every reference, and finds the views, functions and devices.
packrt_status prt_graph_link(const packrt_graph *graph, prt_graph *parsed, packrt_error *error);

// The hash slot that holds the argument or function of this name, or the empty one where it
// belongs.
uint32_t *prt_graph_slot(const prt_graph *parsed, bool function, const char *name, size_t length);

// Describes a checked entry, with no data.
void prt_describe_entry(const prt_graph *parsed, const prt_entry *entry, packrt_tensor *tensor);

// PACKRT_NOT_READY unless packrt_graph_read succeeded.
packrt_status prt_graph_check_read(const packrt_graph *graph, packrt_error *error);

#endif
