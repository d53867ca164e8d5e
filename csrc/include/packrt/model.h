// A model is a plan (tensors, arena offsets and calls) and its weights. It is read-only, so any
// number of executors may share it.
#ifndef PACKRT_MODEL_H
#define PACKRT_MODEL_H

#include "packrt/status.h"
#include "packrt/tensor.h"

PACKRT_BEGIN

// The lists of a model.
typedef enum packrt_list {
  PACKRT_ARENAS = 0,
  PACKRT_TENSORS = 1,
  PACKRT_NODES = 2,
  PACKRT_FUNCTIONS = 3,
  PACKRT_INPUTS = 4,
  PACKRT_OUTPUTS = 5,
  PACKRT_WEIGHTS = 6,
} packrt_list;

// All fields are private.
typedef struct packrt_model {
  const void *plan;
  const void *sections[10];
  uint32_t counts[10];
  uint32_t alignment;
  uint32_t flags;
  uint32_t widest_call;
  uint32_t variable_bytes;
  const void *const *weights;  // or else, for a stage of a bundle, the next three
  const void *weight_blobs;
  const void *blobs;
  const uint8_t *bundle;
} packrt_model;

typedef struct packrt_tensor_info {
  const char *name;
  uint32_t index;  // in PACKRT_TENSORS
  packrt_dtype dtype;
  int32_t rank;
  const void *stored_shape;  // read it with packrt_tensor_dim
  size_t bytes;
  int32_t device;
  bool in_arena;
  size_t offset;       // in its device's arena
  const void *weight;  // the value, if it is a constant; little-endian in a bundle
} packrt_tensor_info;

typedef struct packrt_node_info {
  const char *name;
  const char *function;  // "__nop" and "__copy" too
  uint32_t input_count;
  uint32_t output_count;
  bool scratch_known;
  size_t scratch_offset;
  size_t scratch_bytes;
} packrt_node_info;

typedef struct packrt_function_info {
  const char *name;
  const char *compiler;  // the vendor backend that must supply it, or ""
} packrt_function_info;

typedef struct packrt_arena_info {
  int32_t device;
  size_t bytes;  // tensors, known scratch and variables
  size_t alignment;
} packrt_arena_info;

// 0 for a model that failed to load.
uint32_t packrt_model_count(const packrt_model *model, packrt_list list);

// These return false if the index is out of range. Strings live as long as the model.
// `list` is PACKRT_TENSORS, PACKRT_INPUTS, PACKRT_OUTPUTS or PACKRT_WEIGHTS.
bool packrt_model_tensor(const packrt_model *model, packrt_list list, uint32_t index,
                         packrt_tensor_info *info);
bool packrt_model_node(const packrt_model *model, uint32_t index, packrt_node_info *info);
bool packrt_model_function(const packrt_model *model, uint32_t index, packrt_function_info *info);
// Arena 0 is the CPU's.
bool packrt_model_arena(const packrt_model *model, uint32_t index, packrt_arena_info *info);

// The tensor index of a node's argument (inputs, then outputs), or UINT32_MAX.
uint32_t packrt_model_argument(const packrt_model *model, uint32_t node, uint32_t position);

// Describes a variable: a tensor that lasts from one run to the next. False past the last one.
bool packrt_model_variable(const packrt_model *model, uint32_t index, packrt_tensor_info *info);

// What the variables take together, a multiple of the alignment. They end the CPU's arena.
size_t packrt_variable_bytes(const packrt_model *model);

// The plan as a bundle stores it. Its size is 0 for a model that failed to load.
const void *packrt_model_plan(const packrt_model *model, size_t *size);

// -1 if the axis is out of range.
int64_t packrt_tensor_dim(const packrt_tensor_info *info, int32_t axis);

// The index of the first input of that name. The error lists the valid names.
packrt_status packrt_model_find_input(const packrt_model *model, const char *name, uint32_t *index,
                                      packrt_error *error);

PACKRT_END

#endif
