// What needs an operating system: files, shared libraries, the heap and threads.
// Every `free` and `close` here accepts NULL. On Windows, paths are UTF-8.
#ifndef PACKRT_HOST_H
#define PACKRT_HOST_H

#include "packrt/bundle.h"
#include "packrt/device.h"

PACKRT_BEGIN

// ---- A model from paths, ready to run ----

typedef struct packrt_session packrt_session;

typedef struct packrt_session_options {
  const char *graph;              // NULL if the library holds the graph and weights
  const char *params;             // optional
  const char *library;            // optional; native code, so load only what you trust
  int threads;                    // 0 or 1: no thread is started
  const packrt_table *functions;  // optional; searched before the library
  // In place of the three paths above: a bundle, and the network to start with (NULL: the only
  // one).
  const char *bundle;
  const char *network;
  bool skip_checksums;
  const packrt_driver *drivers;  // optional; they must outlive the session
  size_t driver_count;
} packrt_session_options;

// On failure, `*session` is NULL.
packrt_status packrt_session_open(packrt_session **session, const packrt_session_options *options,
                                  packrt_error *error);
packrt_executor *packrt_session_executor(packrt_session *session);
void packrt_session_close(packrt_session *session);

// Sets every input. With a bundle, it first moves the executor to the stage of `network` (NULL: the
// current one) that takes these shapes, which ends its bindings and its hook, and resets the
// variables.
packrt_status packrt_session_set_inputs(packrt_session *session, const char *network,
                                        const packrt_tensor *inputs, size_t count,
                                        packrt_error *error);

// packrt_bundle_read_output, for the current stage.
packrt_status packrt_session_read_output(packrt_session *session, const packrt_tensor *inputs,
                                         uint32_t index, void *buffer, size_t size,
                                         packrt_trimmed *output, packrt_error *error);

// ---- Measuring ----

typedef struct packrt_node_cost {
  double seconds;        // of all its steps in a loop; the least over the runs
  size_t scratch_bytes;  // the most on the calling thread; measure it with no pool
} packrt_node_cost;

// Runs the model `runs` times on the inputs that are set, and fills in one cost for each node.
// These runs update the variables as any other does.
packrt_status packrt_profile(packrt_executor *executor, int runs, packrt_node_cost *costs,
                             packrt_error *error);

// ---- The runtime's own operations, as packed functions (see docs/c-api.md) ----

// Owns the models that its functions create. Used by one thread at a time.
typedef struct packrt_runtime packrt_runtime;

// `functions`, which may be NULL, is callable too and is offered to every model.
packrt_runtime *packrt_runtime_new(const packrt_table *functions);
const packrt_table *packrt_runtime_table(const packrt_runtime *runtime);
void packrt_runtime_free(packrt_runtime *runtime);

// ---- A simulated accelerator, used by one thread at a time ----

typedef struct packrt_simulator packrt_simulator;

typedef struct packrt_simulator_options {
  int32_t device_type;
  size_t memory_bytes;
  // Optional. Host code, which runs on the simulator's memory, as the model's own functions do.
  const packrt_table *functions;
  bool cpu_kernels;  // the TVM kernels that it runs were built for the CPU, not for `device_type`
} packrt_simulator_options;

typedef enum packrt_simulator_operation {
  PACKRT_SIMULATOR_ALLOC = 0,
  PACKRT_SIMULATOR_COPY_IN = 1,
  PACKRT_SIMULATOR_COPY_OUT = 2,
  PACKRT_SIMULATOR_CALL = 3,
  PACKRT_SIMULATOR_SYNC = 4,
} packrt_simulator_operation;

// NULL if out of memory.
packrt_simulator *packrt_simulator_new(const packrt_simulator_options *options);
packrt_driver packrt_simulator_driver(packrt_simulator *simulator);
// One operation of this kind fails, once `after` more have succeeded.
void packrt_simulator_fail(packrt_simulator *simulator, packrt_simulator_operation operation,
                           uint32_t after);
size_t packrt_simulator_used_bytes(const packrt_simulator *simulator);
void packrt_simulator_free(packrt_simulator *simulator);

// ---- Kernel libraries ----

typedef struct packrt_library packrt_library;

typedef struct packrt_library_info {
  const char *cpu;    // "x86_64", "aarch64", ...
  bool native;        // whether that is this program's CPU
  bool shared;        // false for an object file
  bool has_kernels;   // whether it looks like TVM's output
  packrt_bytes blob;  // for packrt_tvm_blob_open; empty if there is none
} packrt_library_info;

// Reads an ELF library or object for any CPU as data. Nothing in it runs.
packrt_status packrt_library_inspect(const void *data, size_t size, packrt_library_info *info,
                                     packrt_error *error);

// Loads a library, which runs its constructors, and connects TVM's hooks. Each call gives a
// separate instance, and makes no symbol global. Off Linux, this is PACKRT_UNSUPPORTED.
packrt_status packrt_library_open(packrt_library **library, const char *path, packrt_error *error);
packrt_status packrt_library_open_bytes(packrt_library **library, const void *data, size_t size,
                                        packrt_error *error);

// Fills a table entry, which borrows `name` and is valid while the library is open.
bool packrt_library_find(const packrt_library *library, const char *name,
                         packrt_function *function);
void packrt_library_close(packrt_library *library);

// The kernels that system-lib objects, linked into this program, registered before main.
packrt_table packrt_system_lib_table(const packrt_table *next);

// ---- Scratch that grows, and threads. Each serves one executor or stack at a time. ----

// Keeps its blocks, so that only the first run allocates. NULL if out of memory.
packrt_heap *packrt_heap_new(void);
size_t packrt_heap_bytes(const packrt_heap *heap);
void packrt_heap_free(packrt_heap *heap);

// `threads` counts the caller's, and is from 1 to 256. The others start at the first parallel loop,
// and again after a fork. Affinity is left alone.
packrt_status packrt_pool_new(packrt_pool **pool, int threads, packrt_error *error);
void packrt_pool_free(packrt_pool *pool);

PACKRT_END

#endif
