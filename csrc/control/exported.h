// What an export's models.c calls for the functions of packrt/control.h. Nothing else leads here,
// so firmware links only the parts that it uses.
#ifndef PRT_EXPORTED_H
#define PRT_EXPORTED_H

#include "packrt/bundle.h"
#include "packrt/control.h"

// ---- Inputs and outputs

// NULL unless the executor has started. For an input, also during a run.
void *prt_input_place(packrt_executor *executor, uint32_t index);
const void *prt_output_place(const packrt_executor *executor, uint32_t index);

// The whole input or output, whose type has 8 or 16 bits.
packrt_status prt_quantize_input(packrt_executor *executor, uint32_t index,
                                 const packrt_quantization *quantization, const float *real,
                                 packrt_error *error);
packrt_status prt_dequantize_output(const packrt_executor *executor, uint32_t index,
                                    const packrt_quantization *quantization, float *real,
                                    packrt_error *error);

// ---- Running in steps

// What only some models need. Each may be NULL.
typedef struct prt_stepping {
  uint32_t (*node_after)(const packrt_executor *executor, packrt_steps *steps);
  packrt_status (*whole_chain)(packrt_call *call);
  packrt_status (*chain_band)(packrt_call *call);
} prt_stepping;

packrt_status prt_step(packrt_executor *executor, const prt_stepping *stepping, packrt_steps *steps,
                       bool *done, packrt_error *error);

// The node that follows `steps->node` in a plan with loops.
uint32_t prt_node_after(const packrt_executor *executor, packrt_steps *steps);

// Runs one layer of a chain on one band of rows. The function's context is the packrt_steps.
packrt_status prt_run_chain_band(packrt_call *call);

static inline bool prt_is_inside_chain(const packrt_steps *steps) {
  return steps->pass || steps->time || steps->step;
}

// ---- The self-test

// One or more samples: each tensor's little-endian data, end to end.
typedef struct prt_samples {
  packrt_bytes inputs;
  packrt_bytes outputs;
} prt_samples;

packrt_status prt_check_samples(packrt_executor *executor, prt_samples samples,
                                packrt_error *error);

// ---- An arena in two parts

// The bytes of each part, at any address, without the variables.
size_t prt_fast_part_bytes(const packrt_model *model);
size_t prt_slow_part_bytes(const packrt_model *model);

// Refuses a plan in which something lies in both parts.
packrt_status prt_check_parts(const packrt_model *model, packrt_error *error);

// Variables that `options` has no place for go in the fast part if they fit there.
packrt_status prt_start_in_two_parts(packrt_executor *executor, const packrt_model *model,
                                     packrt_executor_options options,
                                     const packrt_start_options *memory, packrt_error *error);

// ---- Updates

// What an update of one stage must keep to. pyloader/firmware/updates/fit.py checks the same.
typedef struct prt_update_rules {
  const char *network;
  const char *target;
  const packrt_model *built_in;
  const packrt_table *functions;
  const packrt_quantization *ports;  // zeros for one that is not quantized; NULL if none is
  uint32_t compiled_kernels;         // their checksum, or 0
  size_t arena_bytes;
  size_t fast_bytes;  // 0 unless the arena may be in two parts
  size_t slow_bytes;
  bool shares_variables;  // so they must fit the place of the built-in model's
  void *trial_memory;     // for an executor's bookkeeping
  size_t trial_bytes;
} prt_update_rules;

packrt_status prt_accept_update(const prt_update_rules *rules, packrt_update *update,
                                const void *data, size_t size, packrt_error *error);

packrt_status prt_load_update(const packrt_update *update, const packrt_table *functions,
                              packrt_model *model, packrt_error *error);

// These take the model of an accepted update. Ports count the inputs, then the outputs.
packrt_quantization prt_updated_quantization(const packrt_model *model, const char *network,
                                             uint32_t port, packrt_quantization built_in);
prt_samples prt_updated_samples(const packrt_model *model, const char *network);

#endif
