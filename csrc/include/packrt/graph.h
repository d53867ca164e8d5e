// From graph JSON and weights to a model. Each step states its need before it gets memory:
//
//   packrt_graph_open -> packrt_graph_bytes -> packrt_graph_read -> packrt_graph_bind_params
//                     -> packrt_model_bytes -> packrt_model_build
//
// The model needs neither the JSON nor the graph's memory, which can then become the arena.
#ifndef PACKRT_GRAPH_H
#define PACKRT_GRAPH_H

#include "packrt/function.h"
#include "packrt/model.h"
#include "packrt/params.h"

PACKRT_BEGIN

// All fields are private.
typedef struct packrt_graph {
  const uint8_t *json;
  size_t json_bytes;
  uint32_t counts[12];
  struct prt_graph *parsed;
} packrt_graph;

// Zeroed fields pick the defaults.
typedef struct packrt_build_options {
  uint32_t alignment;  // of every tensor: a power of two from 8 to 4096; 64 by default
  // Lets later tensors overwrite an input, which must then be set before every run.
  bool reuse_inputs;
  // Copies aligned weights too, so that the model borrows nothing.
  bool copy_weights;
  // Functions found here with a `prepare` state their scratch. Others may be missing.
  const packrt_table *functions;
} packrt_build_options;

// Checks the syntax and counts. `json` is UTF-8, and is borrowed until packrt_graph_read returns.
packrt_status packrt_graph_open(packrt_graph *graph, const void *json, size_t size,
                                packrt_error *error);

// The memory that packrt_graph_read needs, at any address. It includes the planner's.
size_t packrt_graph_bytes(const packrt_graph *graph);

// Reads the graph, and checks every index and size.
packrt_status packrt_graph_read(packrt_graph *graph, void *memory, size_t size,
                                packrt_error *error);

// Turns the arguments that the blob names into weights, and ignores its other tensors. The model
// borrows those that are aligned.
packrt_status packrt_graph_bind_params(packrt_graph *graph, const packrt_params *params,
                                       packrt_error *error);

// The same for one tensor in this machine's byte order. PACKRT_NOT_FOUND if there is no such name.
packrt_status packrt_graph_bind_weight(packrt_graph *graph, const char *name,
                                       const packrt_tensor *value, packrt_error *error);

// Binds the weights that the library's `_lookup_linked_param` holds, if the table has it.
packrt_status packrt_graph_bind_linked(packrt_graph *graph, const packrt_table *functions,
                                       packrt_error *error);

// Needed for a graph with variables or loops, and does nothing to any other.
packrt_status packrt_graph_bind_state(packrt_graph *graph, packrt_error *error);

// The memory that packrt_graph_allow_overlap needs, at any address.
size_t packrt_overlap_bytes(const packrt_graph *graph);

// Lets the next packrt_model_build put outputs over inputs, as far as the functions promise, where
// that makes the arena smaller or saves a copy. `functions` are those of the build's options.
// `memory` is borrowed until the build returns.
packrt_status packrt_graph_allow_overlap(packrt_graph *graph, const packrt_table *functions,
                                         void *memory, size_t size, packrt_error *error);

// States the scratch of a function that cannot state its own, or with NULL of every function.
packrt_status packrt_graph_set_scratch(packrt_graph *graph, const char *function, size_t bytes,
                                       packrt_error *error);

// The names of the graph's arguments (inputs and weights alike), then NULL.
const char *packrt_graph_argument(const packrt_graph *graph, uint32_t index);

// The functions that the graph calls, then NULL.
const char *packrt_graph_function(const packrt_graph *graph, uint32_t index);

// The memory that packrt_model_build needs, at any address: the plan and the copied weights.
size_t packrt_model_bytes(const packrt_graph *graph, const packrt_build_options *options);

// Plans the memory. `options` may be NULL. `memory` and borrowed weights must outlive the model.
packrt_status packrt_model_build(packrt_model *model, packrt_graph *graph,
                                 const packrt_build_options *options, void *memory, size_t size,
                                 packrt_error *error);

PACKRT_END

#endif
