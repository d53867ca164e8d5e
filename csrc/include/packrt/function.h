// Packed functions: one signature for kernels, drivers' functions and callbacks.
#ifndef PACKRT_FUNCTION_H
#define PACKRT_FUNCTION_H

#include "packrt/status.h"
#include "packrt/tensor.h"

PACKRT_BEGIN

// The numbers and the layout of packrt_value are those of tvm-ffi.
enum {
  PACKRT_TYPE_ANY = -1,  // only for the result that a caller expects
  PACKRT_TYPE_NONE = 0,
  PACKRT_TYPE_INT = 1,
  PACKRT_TYPE_BOOL = 2,  // in `as.integer`
  PACKRT_TYPE_FLOAT = 3,
  PACKRT_TYPE_HANDLE = 4,
  PACKRT_TYPE_TENSOR = 7,
  PACKRT_TYPE_STRING = 8,
  PACKRT_TYPE_BYTES = 9,
};

typedef struct packrt_bytes {
  const void *data;
  size_t size;
} packrt_bytes;

typedef union packrt_payload {
  int64_t integer;
  double real;
  void *handle;
  packrt_tensor *tensor;
  const char *string;
  const packrt_bytes *bytes;
} packrt_payload;

typedef struct packrt_value {
  int32_t type;
  uint32_t zero;
  packrt_payload as;
} packrt_value;

typedef struct packrt_call packrt_call;
typedef struct packrt_convention packrt_convention;
typedef struct packrt_scratch packrt_scratch;
typedef struct packrt_pool packrt_pool;

struct packrt_executor;

// What `prepare` asks for. It starts zeroed.
typedef struct packrt_needs {
  size_t scratch_bytes;
  // A planner reserves this much if it is more, but the function also works without.
  size_t useful_scratch_bytes;
  const void *state;  // from packrt_keep; every run gets it as `call->state`
  // For each of the first outputs: 1 + the position of an input that it may start at and so
  // overwrite, or 0. The function must work both ways. See also packrt_allow_in_place.
  uint8_t in_place[4];
  // The rest belongs to the runtime and its kernels.
  uint8_t also_in_place;   // another such input, for the first output
  bool has_state;          // its `start_state` goes before any other
  bool is_part;            // in place, the output is its input's bytes from `part_offset` on
  uint16_t joined_inputs;  // the output is so many inputs end to end, and each may be there already
  size_t part_offset;
  // To work in place, it moves its input up by this much, and the output then runs into what it has
  // finished with. Its scratch must follow the two directly, and hold the excess.
  size_t lead_bytes;
  packrt_status (*start_state)(struct packrt_executor *executor, packrt_error *error);
} packrt_needs;

// For `prepare`: promises that the first output may start at this input and overwrite it, and lets
// a planner use that (see packrt_graph_allow_overlap). Call it for one input, or for two.
void packrt_allow_in_place(packrt_needs *needs, uint8_t input);

typedef struct packrt_function {
  const char *name;
  packrt_status (*run)(packrt_call *call);
  // Optional. Checks the arguments once, before any run. Only constant tensors have data here.
  packrt_status (*prepare)(const packrt_call *call, packrt_needs *needs);
  void *context;
  // For code with another signature, in place of `run`: see packrt/tvm.h.
  const packrt_convention *convention;
  void (*address)(void);
} packrt_function;

// Tables are searched along `next`; the first that has a name wins. Within one, names differ.
// An entry with nothing to call is passed over. Start-up is quickest if a model's nth function is
// named by the nth entry.
typedef struct packrt_table {
  const packrt_function *functions;
  size_t count;
  const struct packrt_table *next;
} packrt_table;

// What a function sees. Everything here is valid until it returns.
struct packrt_call {
  const packrt_function *function;
  const packrt_value *args;
  int32_t count;
  int32_t output_count;  // in a graph, the last arguments are the outputs; otherwise 0
  packrt_value result;   // starts as PACKRT_TYPE_NONE
  const void *state;
  packrt_error *error;
  // The rest belongs to the runtime.
  const packrt_table *table;
  packrt_scratch *scratch;
  packrt_pool *pool;
  struct packrt_heap *keeper;
  int32_t *type_codes;
  bool reported;
};

// NULL if no table has the name.
const packrt_function *packrt_table_find(const packrt_table *table, const char *name);

// Checks the count and types of the arguments against one letter for each: i integer, b bool
// (or integer), f float, h handle, t tensor, s string, y bytes.
packrt_status packrt_check_args(const packrt_call *call, const char *types);

// Aligned temporary memory, or NULL with `call->error` filled in. Whatever a function still holds
// is released when its node or its outermost call ends.
void *packrt_scratch_alloc(packrt_call *call, size_t bytes);
void packrt_scratch_free(packrt_call *call, void *block);

// For `prepare`: memory, aligned to 64, that lasts as long as the executor, as for packed weights.
// NULL unless the executor has a heap and caches its calls, so the function must also work without.
void *packrt_keep(const packrt_call *call, size_t bytes);

// Where scratch comes from once the planned space is used up. See packrt_heap_new in packrt/host.h.
typedef struct packrt_heap {
  void *(*alloc)(struct packrt_heap *heap, size_t bytes, size_t alignment);
  void (*release)(struct packrt_heap *heap, void *block);  // NULL releases every block
  // Optional, for packrt_keep. A size of 0 frees all that was kept, as each start-up does.
  void *(*keep)(struct packrt_heap *heap, size_t bytes);
} packrt_heap;

// One part of a parallel loop. `worker` has its own scratch and error, and no pool.
typedef packrt_status (*packrt_task)(packrt_call *worker, int index, int count, void *closure);

// Runs `task` for each index below `count` (0: one for each thread), and waits for them all.
// Without a pool they run in order on this thread.
packrt_status packrt_parallel(packrt_call *call, packrt_task task, void *closure, int count);

// Threads behind packrt_parallel. See packrt_pool_new in packrt/host.h.
struct packrt_pool {
  int threads;
  packrt_status (*run)(packrt_pool *pool, packrt_call *call, packrt_task task, void *closure,
                       int count);
  // Waits for the other tasks of the running loop. False if they cannot all arrive.
  bool (*barrier)(packrt_pool *pool);
};

PACKRT_END

// Table entries. `prepare` and `context` may be NULL.
#define PACKRT_FUNCTION(name, run, prepare, context) {name, run, prepare, context, NULL, NULL}
#define PACKRT_TABLE(functions, next) {functions, PACKRT_COUNT(functions), next}

#endif
