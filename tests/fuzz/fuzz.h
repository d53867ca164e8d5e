// What the fuzz targets share. Every buffer comes from the heap at its exact size, for ASan's sake.
#ifndef FUZZ_H
#define FUZZ_H

#include <stdlib.h>
#include <string.h>

#include "packrt/host.h"
#include "packrt/packrt.h"

// Larger models are loaded but not run, to keep each input quick.
enum { FUZZ_MOST_ARENA = 96 * 1024, FUZZ_MOST_MEMORY = 64 * 1024 * 1024 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void fuzz_require(bool condition) {
  if (!condition) abort();
}

// A failure must say what it is.
static inline bool fuzz_ok(packrt_status status, const packrt_error *error) {
  fuzz_require(status == PACKRT_OK || (error->status == status && error->message[0]));
  return status == PACKRT_OK;
}

static inline void fuzz_touch(const void *data, size_t size) {
  const volatile uint8_t *bytes = data;
  if (size) (void)(bytes[0] + bytes[size - 1]);
}

// The built-in kernels, wrapped so that ASan sees the bounds of each argument.
packrt_table fuzz_isolated_ops(const packrt_table *next);

// Reads every list of the model.
void fuzz_inspect(const packrt_model *model);

// Runs the model twice on the built-in kernels. Other functions read and write their arguments.
void fuzz_run(const packrt_model *model, bool as_on_a_host);

// Reads a graph, binds the params if there are any, builds the model, and inspects and runs it.
void fuzz_load(const uint8_t *json, size_t json_bytes, const packrt_params *params);

#endif
