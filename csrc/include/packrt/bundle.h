// Bundles (.prt): networks by name, each with one or more stages, run in place from flash or a
// mapped file. docs/bundle-format.md has the layout.
#ifndef PACKRT_BUNDLE_H
#define PACKRT_BUNDLE_H

#include "packrt/executor.h"

PACKRT_BEGIN

typedef struct packrt_bundle {
  const char *target;    // a board or a CPU, or "any"
  uint32_t stage_count;  // of all networks; a network's stages are next to each other
  // A host refuses a stage for another target, unless its kernels are all built in. Set this after
  // opening to load it all the same, as a simulator would.
  bool ignore_target;
  // The rest is private.
  const uint8_t *data;
} packrt_bundle;

// Each part is empty if the stage lacks it.
typedef struct packrt_stage_info {
  const char *network;
  bool dynamic;
  packrt_bytes kernel_module;
  packrt_bytes custom_module;
  packrt_bytes graph_json;
  packrt_bytes reference_inputs;  // each tensor's little-endian data, end to end
  packrt_bytes reference_outputs;
} packrt_stage_info;

// What this program was built for: "x86_64", "cortex-m4", ... Defining PACKRT_TARGET overrides it.
const char *packrt_target(void);

// Checks the header and every offset of the directory. `data` must be aligned as the bundle's
// tensors are, is never written, and must outlive whatever is loaded from it.
packrt_status packrt_bundle_open(packrt_bundle *bundle, const void *data, size_t size,
                                 packrt_error *error);

// Checks every byte against the checksums. Skipping this is memory-safe, but a damaged weight then
// gives a wrong answer.
packrt_status packrt_bundle_verify(const packrt_bundle *bundle, packrt_error *error);

// A checksum of the directory, which holds those of all other parts: it tells bundles apart.
uint32_t packrt_bundle_id(const packrt_bundle *bundle);

// False if the index is out of range.
bool packrt_bundle_stage(const packrt_bundle *bundle, uint32_t stage, packrt_stage_info *info);

// Checks the stage's plan, and points `model` at it. Nothing is copied, and no memory is needed.
packrt_status packrt_bundle_load(const packrt_bundle *bundle, uint32_t stage, packrt_model *model,
                                 packrt_error *error);

// An arena that suits every stage, one at a time: start the executor again to switch. SIZE_MAX if
// a stage does not load.
size_t packrt_bundle_arena_bytes(const packrt_bundle *bundle,
                                 const packrt_executor_options *options);

// The first stage of a network. NULL names the only one, not counting its other signatures.
packrt_status packrt_bundle_find(const packrt_bundle *bundle, const char *network, uint32_t *stage,
                                 packrt_error *error);

// The stage for inputs of these shapes: an exact match, or in a dynamic network the smallest that
// holds them all. Only their rank and shape are read. The error lists the network's stages.
packrt_status packrt_bundle_select(const packrt_bundle *bundle, const char *network,
                                   const packrt_tensor *inputs, size_t count, uint32_t *stage,
                                   packrt_error *error);

// Copies all the inputs to an executor of `stage`, and pads them with real zero up to its shapes.
packrt_status packrt_bundle_set_inputs(const packrt_bundle *bundle, uint32_t stage,
                                       packrt_executor *executor, const packrt_tensor *inputs,
                                       size_t count, packrt_error *error);

// An output, trimmed to suit the inputs. `tensor.shape` points to `shape`.
typedef struct packrt_trimmed {
  packrt_tensor tensor;
  int64_t shape[PACKRT_MAX_RANK];
} packrt_trimmed;

// Copies an output to `buffer` without the part that padding produced. `inputs` are those that
// were set, of which only the shapes are read. With no buffer, it only describes the output.
packrt_status packrt_bundle_read_output(const packrt_bundle *bundle, uint32_t stage,
                                        const packrt_executor *executor,
                                        const packrt_tensor *inputs, uint32_t index, void *buffer,
                                        size_t size, packrt_trimmed *output, packrt_error *error);

PACKRT_END

#endif
