// An executor is one run's state. It lives in one arena of the caller's, and is used by one thread
// at a time.
#ifndef PACKRT_EXECUTOR_H
#define PACKRT_EXECUTOR_H

#include "packrt/function.h"
#include "packrt/model.h"

PACKRT_BEGIN

typedef struct packrt_executor packrt_executor;
typedef struct packrt_devices packrt_devices;

// Called after each node, while its outputs are valid, and in a loop at each step.
// `scratch_bytes` is the most that the node held on this thread. Any status but PACKRT_OK ends the
// run.
typedef packrt_status (*packrt_node_hook)(void *context, const packrt_executor *executor,
                                          uint32_t node, size_t scratch_bytes);

// Zeroed fields turn a feature off. What the fields point to must outlive the executor.
typedef struct packrt_executor_options {
  const packrt_table *functions;
  packrt_pool *pool;
  packrt_heap *heap;
  // Builds every node's arguments once, for about 64 bytes each, instead of before each call.
  bool cache_calls;
  // With `cache_calls`: another executor of this model and these functions, whose packed weights
  // this one then shares.
  const packrt_executor *share_with;
  packrt_devices *devices;  // see packrt/device.h; one for each executor
  // Memory for the model's variables, in place of the arena's: at least packrt_variable_bytes, with
  // the model's alignment. Start-up leaves it as it is, so call packrt_reset before its first run.
  void *variables;
  size_t variable_bytes;
} packrt_executor_options;

// The runtime's own: runs the nodes from `first` up to `end`.
typedef packrt_status (*packrt_node_runner)(packrt_executor *executor, void *context,
                                            uint32_t first, uint32_t end);

// All fields are private. A zeroed executor answers PACKRT_NOT_READY.
struct packrt_executor {
  const packrt_model *model;
  packrt_executor_options options;
  packrt_node_hook hook;
  void *hook_context;
  const int64_t *dims;
  packrt_value *values;
  packrt_tensor *tensors;
  const packrt_function **functions;
  const void **states;
  void **bound;
  uint8_t **arenas;
  const void **swapped_weights;
  int32_t *type_codes;
  bool *input_set;
  uint8_t *spare;
  size_t spare_bytes;
  // The kernels of variables and loops set these, so that a program without them links none of it.
  packrt_status (*start_state)(packrt_executor *executor, packrt_error *error);
  packrt_status (*run_loops)(packrt_executor *executor, packrt_node_runner run, void *context);
  uintptr_t variable_origin;  // what a variable's offset is added to
  bool calls_built;
  bool running;
  bool between_steps;  // of a run in steps, which is still running
  bool in_two_parts;   // a fast one and a slow one, of the CPU's arena
};

// The arena that packrt_executor_init needs, at any address. SIZE_MAX if it cannot be addressed.
size_t packrt_executor_bytes(const packrt_model *model, const packrt_executor_options *options);

// The same without `cache_calls`, for a target whose pointers have 4 or 8 bytes. A big-endian one
// also holds the shapes, and a bundle's weights, in its own byte order.
size_t packrt_executor_bytes_for(const packrt_model *model, size_t pointer_bytes, bool big_endian);

// Resolves and prepares every function. The model and the arena must outlive the executor. Arena
// beyond the need serves as scratch for the kernels whose need is unknown.
packrt_status packrt_executor_init(packrt_executor *executor, const packrt_model *model,
                                   const packrt_executor_options *options, void *arena,
                                   size_t arena_bytes, packrt_error *error);

// NULL unless start-up succeeded.
const packrt_model *packrt_executor_model(const packrt_executor *executor);

// NULL removes the hook.
void packrt_set_hook(packrt_executor *executor, packrt_node_hook hook, void *context);

// Copies an input into the arena, and ends any binding of it. `size` must be the input's.
packrt_status packrt_set_input(packrt_executor *executor, uint32_t index, const void *data,
                               size_t size, packrt_error *error);
packrt_status packrt_set_input_named(packrt_executor *executor, const char *name, const void *data,
                                     size_t size, packrt_error *error);
// Checks the type and the shape too.
packrt_status packrt_set_input_tensor(packrt_executor *executor, uint32_t index,
                                      const packrt_tensor *tensor, packrt_error *error);

// Describes the input's place in the arena, for the caller to fill. The input then counts as set.
packrt_status packrt_input_buffer(packrt_executor *executor, uint32_t index, packrt_tensor *tensor,
                                  packrt_error *error);

// Uses the caller's buffer in every later run, with no copy. It needs the model's alignment, and a
// bound output must not overlap another binding. NULL ends the binding.
packrt_status packrt_bind_input(packrt_executor *executor, uint32_t index, const void *data,
                                size_t size, packrt_error *error);
packrt_status packrt_bind_output(packrt_executor *executor, uint32_t index, void *data, size_t size,
                                 packrt_error *error);

// After a failure, the next run starts clean, but only some variables may have been updated.
packrt_status packrt_run(packrt_executor *executor, packrt_error *error);

// Gives the variables their initial values, as start-up does for those in the arena.
packrt_status packrt_reset(packrt_executor *executor, packrt_error *error);

// Describes an output in place. Its data is valid until the next run, reset or change of an
// input.
packrt_status packrt_get_output(const packrt_executor *executor, uint32_t index,
                                packrt_tensor *tensor, packrt_error *error);

// Describes any tensor of the plan. An intermediate one has its value only in the node hook.
// For the bytes of one that is on a device, use packrt_read_tensor.
packrt_status packrt_get_tensor(const packrt_executor *executor, uint32_t index,
                                packrt_tensor *tensor, packrt_error *error);

PACKRT_END

#endif
