// What the functions of an exported model take and give, beyond starting and running it.
// docs/firmware/control.md and docs/firmware/updates.md show them in use.
#ifndef PACKRT_CONTROL_H
#define PACKRT_CONTROL_H

#include "packrt/executor.h"

PACKRT_BEGIN

// Of an input or output of 8 or 16 bits: real value = scale * (stored value - zero_point).
typedef struct packrt_quantization {
  float scale;
  int32_t zero_point;
  int32_t lowest;  // stored value
  int32_t highest;
} packrt_quantization;

// As the host's `predict`: it rounds halves away from zero, and saturates. A NaN gives zero's
// value.
int32_t packrt_quantize(const packrt_quantization *quantization, float real);
float packrt_dequantize(const packrt_quantization *quantization, int32_t stored);

// How far a run in steps has come. All fields are private, and it needs no initial value.
typedef struct packrt_steps {
  packrt_executor *executor;
  uint32_t node;
  int32_t pass;  // of a chain of layers, with the times that it has run and its next step
  int32_t time;
  int32_t step;
  uint32_t depth;
  uint32_t first_nodes[8];  // of the loops that are open
  uint32_t last_nodes[8];
  uint32_t rounds_left[8];
} packrt_steps;

// Gives up a run in steps, if there is one. Some variables may have been updated.
void packrt_abandon_steps(packrt_executor *executor);

// Counts upwards, and may wrap around from UINT32_MAX to 0 once in a node.
typedef uint32_t (*packrt_counter)(void);

typedef struct packrt_node_time {
  const char *kernel;  // NULL past the model's last node
  uint64_t ticks;      // over all the steps of a loop
} packrt_node_time;

// As packrt_run, and fills in a time for each node. A hook is still called, and is not counted.
packrt_status packrt_run_timed(packrt_executor *executor, packrt_counter counter,
                               packrt_node_time *times, size_t capacity, packrt_error *error);

// An update that has passed every check. All fields are private. A zeroed one stands for the
// built-in model.
typedef struct packrt_update {
  packrt_model model;
  const packrt_table *accepted_for;
  uint32_t id;
} packrt_update;

// The bundle's id, as `packrt update` printed it, or 0 for the built-in model.
uint32_t packrt_update_id(const packrt_update *update);

// Zeroed fields turn a feature off.
typedef struct packrt_start_options {
  void *arena;  // with `fast_arena`, the slow part
  size_t arena_bytes;
  void *fast_arena;  // for an export with --fast-ram
  size_t fast_arena_bytes;
  const packrt_update *update;
  bool resume;  // keeps the variables that a shared arena holds
} packrt_start_options;

PACKRT_END

#endif
