// The plan: a flat, position-independent, little-endian table, as docs/bundle-format.md lays it
// out. Read every field wider than a byte through prt_le16, prt_le32 or prt_le64.
#ifndef PRT_PLAN_H
#define PRT_PLAN_H

#include "bytes.h"
#include "packrt/model.h"

// Plans are read in place, from arrays of bytes.
#define PRT_RECORD __attribute__((may_alias))

// The sections, in file order, are the public lists and then these.
enum { PRT_ARGS = 7, PRT_DIMS = 8, PRT_STRINGS = 9, PRT_SECTIONS = 10 };

enum { PRT_MAX_DEVICES = 8 };

enum {
  PRT_PLAN_REUSES_INPUTS = 1,
  PRT_PLAN_HAS_STATE = 2,  // variables or loops
  PRT_PLAN_OVERLAPS = 4,   // the planner has put outputs over inputs
  PRT_PLAN_FLAGS = 15,
  // Only kernels can say where an output may be an input, so start-up checks that, and not loading.
  PRT_PLAN_WORKS_IN_PLACE = PRT_PLAN_HAS_STATE | PRT_PLAN_OVERLAPS,
};

// No built-in kernel has more outputs, and comparing every pair of arguments would be quadratic.
enum { PRT_CHECKED_OUTPUTS = 64 };

typedef struct PRT_RECORD prt_plan_header {
  uint32_t alignment;
  uint32_t flags;
  uint32_t widest_call;
  uint32_t variable_bytes;  // the end of the CPU's arena, which holds variables and nothing else
  uint32_t counts[PRT_SECTIONS];
} prt_plan_header;

typedef struct PRT_RECORD prt_plan_arena {
  uint32_t device;
  uint32_t fast_bytes;  // the leading part of the CPU's, which may go in another RAM
  uint64_t bytes;
  uint64_t resident_bytes;  // the leading part, which holds copies of weights and nothing else
} prt_plan_arena;

typedef enum prt_home {
  PRT_TEMPORARY = 0,
  PRT_PORT = 1,      // in an arena unless bound; `slot` counts the inputs, then the outputs
  PRT_WEIGHT = 2,    // `slot` is the weight's index
  PRT_RESIDENT = 3,  // a weight that start-up copies into an arena
  PRT_VARIABLE = 4,  // it lasts from run to run; `slot` is the variable's index
} prt_home;

typedef struct PRT_RECORD prt_plan_tensor {
  packrt_dtype dtype;
  uint32_t name;
  uint32_t first_dim;
  uint32_t slot;
  uint8_t rank;
  uint8_t home;
  uint8_t arena;
  uint8_t reserved[5];
  uint64_t offset;
} prt_plan_tensor;

static inline bool prt_is_constant(const prt_plan_tensor *tensor) {
  return tensor->home == PRT_WEIGHT || tensor->home == PRT_RESIDENT;
}

// In place of a function's index.
#define PRT_NOP UINT32_MAX
#define PRT_COPY (UINT32_MAX - 1)

typedef struct PRT_RECORD prt_plan_node {
  uint32_t name;
  uint32_t function;
  uint32_t first_arg;
  uint16_t input_count;
  uint16_t output_count;
  uint64_t scratch_offset;
  uint64_t scratch_bytes;  // UINT64_MAX if unknown
} prt_plan_node;

typedef struct PRT_RECORD prt_plan_function {
  uint32_t name;
  uint32_t compiler;
} prt_plan_function;

typedef uint32_t PRT_RECORD prt_plan_index;

// A part of a bundle.
typedef struct PRT_RECORD prt_blob {
  uint64_t offset;
  uint64_t bytes;
  uint32_t checksum;
  uint32_t reserved;
} prt_blob;

static inline bool prt_valid_alignment(size_t alignment) {
  return alignment >= 8 && alignment <= 4096 && (alignment & (alignment - 1)) == 0;
}

static inline void prt_read_plan_header(packrt_model *model, const prt_plan_header *header) {
  model->alignment = prt_le32(header->alignment);
  model->flags = prt_le32(header->flags);
  model->widest_call = prt_le32(header->widest_call);
  model->variable_bytes = prt_le32(header->variable_bytes);
  for (int section = 0; section < PRT_SECTIONS; section++)
    model->counts[section] = prt_le32(header->counts[section]);
}

// Checks a stored plan and points `model` at its sections. Returns the first invalid record, or
// NULL.
const void *prt_plan_open(packrt_model *model, const void *plan, size_t size);

// Points `model` at the sections that its counts describe, and returns the plan's size. With a NULL
// plan it only adds up.
size_t prt_plan_locate(packrt_model *model, const void *plan);

static inline const prt_plan_arena *prt_arena_at(const packrt_model *model, uint32_t index) {
  return (const prt_plan_arena *)model->sections[PACKRT_ARENAS] + index;
}

static inline size_t prt_fast_bytes(const packrt_model *model) {
  return prt_le32(prt_arena_at(model, 0)->fast_bytes);
}

static inline const prt_plan_tensor *prt_tensor_at(const packrt_model *model, uint32_t index) {
  return (const prt_plan_tensor *)model->sections[PACKRT_TENSORS] + index;
}

static inline const prt_plan_node *prt_node_at(const packrt_model *model, uint32_t index) {
  return (const prt_plan_node *)model->sections[PACKRT_NODES] + index;
}

static inline const prt_plan_function *prt_function_at(const packrt_model *model, uint32_t index) {
  return (const prt_plan_function *)model->sections[PACKRT_FUNCTIONS] + index;
}

// An item of the inputs, outputs, weights or arguments: a tensor's index.
static inline uint32_t prt_index_at(const packrt_model *model, int section, uint32_t index) {
  return prt_le32(((const prt_plan_index *)model->sections[section])[index]);
}

// `stored` is a record's field, as it is.
static inline const char *prt_string(const packrt_model *model, uint32_t stored) {
  return (const char *)model->sections[PRT_STRINGS] + prt_le32(stored);
}

static inline uint32_t prt_arg_count(const prt_plan_node *node) {
  return (uint32_t)prt_le16(node->input_count) + prt_le16(node->output_count);
}

// The index of the tensor that is a node's argument.
static inline uint32_t prt_arg_index(const packrt_model *model, const prt_plan_node *node,
                                     uint32_t position) {
  return prt_index_at(model, PRT_ARGS, prt_le32(node->first_arg) + position);
}

static inline const prt_plan_tensor *prt_node_arg(const packrt_model *model,
                                                  const prt_plan_node *node, uint32_t position) {
  return prt_tensor_at(model, prt_arg_index(model, node, position));
}

// A node runs where its outputs are.
static inline uint8_t prt_node_arena(const packrt_model *model, const prt_plan_node *node) {
  return prt_node_arg(model, node, prt_arg_count(node) - 1)->arena;
}

// The last of a node's first `count` arguments that has some of these bytes, plus one, or 0.
uint32_t prt_find_overlap(const packrt_model *model, const prt_plan_node *node, uint32_t count,
                          uint8_t arena, size_t offset, size_t bytes);

static inline packrt_dtype prt_dtype_of(const prt_plan_tensor *tensor) {
  return (packrt_dtype){tensor->dtype.code, tensor->dtype.bits, prt_le16(tensor->dtype.lanes)};
}

size_t prt_bytes_of(const packrt_model *model, const prt_plan_tensor *tensor);

static inline const void *prt_weight(const packrt_model *model, uint32_t index) {
  if (model->weights) return model->weights[index];
  uint32_t blob = prt_le32(((const prt_plan_index *)model->weight_blobs)[index]);
  return model->bundle + (size_t)prt_le64(((const prt_blob *)model->blobs)[blob].offset);
}

const char *prt_node_function_name(const packrt_model *model, const prt_plan_node *node);

#endif
