// The simulated accelerator. Nothing happens until `sync`, and its addresses are not pointers.
#include <stdlib.h>

#include "../core/bytes.h"
#include "../core/call.h"
#include "../core/error.h"
#include "file.h"
#include "packrt/host.h"
#include "packrt/tvm.h"
#include "poll.h"

// No program has memory there, so the host faults if it follows an address.
#define FIRST_ADDRESS (UINTPTR_MAX - UINTPTR_MAX / 4)
enum { UNWRITTEN = 0xA5, OPERATIONS = PACKRT_SIMULATOR_SYNC + 1 };

typedef struct block {
  struct block *next;  // in order of address
  uintptr_t address;
  size_t bytes;
  uint8_t *data;
} block;

typedef struct command {
  struct command *next;
  packrt_simulator_operation operation;
  uintptr_t address;
  void *host;
  size_t bytes;
  int32_t node;
  packrt_call call;
  packrt_value values[];  // then as many tensors, and as many type codes
} command;

struct packrt_simulator {
  packrt_simulator_options options;
  packrt_heap *heap;
  block *blocks;
  command *queue;
  command **tail;
  prt_poll poll;
  uint64_t until_failure[OPERATIONS];  // 0: never
};

static packrt_status obey_failure(packrt_simulator *simulator, packrt_simulator_operation operation,
                                  packrt_error *error) {
  static const char names[][9] = {"alloc", "copy_in", "copy_out", "call", "sync"};
  uint64_t *left = &simulator->until_failure[operation];
  if (!*left) return PACKRT_OK;
  --*left;
  if (*left) return PACKRT_OK;
  return PACKRT_FAIL(error, PACKRT_CALL_FAILED, "the simulator was told to fail this %s",
                     names[operation]);
}

static packrt_status simulate_alloc(void *context, size_t bytes, size_t alignment,
                                    uintptr_t *address, packrt_error *error) {
  packrt_simulator *simulator = context;
  PACKRT_TRY(obey_failure(simulator, PACKRT_SIMULATOR_ALLOC, error));
  size_t capacity = simulator->options.memory_bytes;
  size_t start = 0;
  block **link = &simulator->blocks;
  for (; *link && prt_add(start, bytes) > (*link)->address - FIRST_ADDRESS; link = &(*link)->next)
    start = prt_align((*link)->address - FIRST_ADDRESS + (*link)->bytes, alignment);
  if (prt_add(start, bytes) > capacity) {
    size_t left = capacity - packrt_simulator_used_bytes(simulator);
    return PRT_FAIL_SIZES(error, PACKRT_NO_MEMORY, bytes, left,
                          "%zu bytes are needed in one piece, but the simulator has %zu free",
                          bytes, left);
  }
  block *made = prt_allocate(sizeof *made + alignment + bytes, error);
  if (!made) return PACKRT_NO_MEMORY;
  *made = (block){*link, FIRST_ADDRESS + start, bytes, prt_align_pointer(made + 1, alignment)};
  memset(made->data, UNWRITTEN, bytes);
  *link = made;
  *address = made->address;
  return PACKRT_OK;
}

static void simulate_release(void *context, uintptr_t address) {
  block **link = &((packrt_simulator *)context)->blocks;
  while (*link && (*link)->address != address) link = &(*link)->next;
  block *found = *link;
  if (found) *link = found->next;
  free(found);
}

static packrt_status translate(const packrt_simulator *simulator, uintptr_t address, size_t bytes,
                               void **data, packrt_error *error) {
  for (const block *at = simulator->blocks; at; at = at->next) {
    if (!prt_within(address - at->address, bytes, at->bytes)) continue;
    *data = at->data + (address - at->address);
    return PACKRT_OK;
  }
  return PACKRT_FAIL(error, PACKRT_CALL_FAILED, "the simulator has no %zu bytes at 0x%zx", bytes,
                     (size_t)address);
}

static command *enqueue(packrt_simulator *simulator, command wanted, size_t args,
                        packrt_error *error) {
  size_t each = sizeof(packrt_value) + sizeof(packrt_tensor) + sizeof(int32_t);
  command *queued = prt_allocate(sizeof *queued + args * each, error);
  if (!queued) return NULL;
  *queued = wanted;
  queued->node = error->node;
  *simulator->tail = queued;
  simulator->tail = &queued->next;
  return queued;
}

static packrt_status simulate_copy_in(void *context, uintptr_t to, const void *from, size_t bytes,
                                      packrt_error *error) {
  command copy = {
      .operation = PACKRT_SIMULATOR_COPY_IN, .address = to, .host = (void *)from, .bytes = bytes};
  return enqueue(context, copy, 0, error) ? PACKRT_OK : PACKRT_NO_MEMORY;
}

static packrt_status simulate_copy_out(void *context, void *to, uintptr_t from, size_t bytes,
                                       packrt_error *error) {
  command copy = {
      .operation = PACKRT_SIMULATOR_COPY_OUT, .address = from, .host = to, .bytes = bytes};
  return enqueue(context, copy, 0, error) ? PACKRT_OK : PACKRT_NO_MEMORY;
}

static packrt_status simulate_launch(void *context, packrt_call *call) {
  command *queued = enqueue(context, (command){.operation = PACKRT_SIMULATOR_CALL, .call = *call},
                            (size_t)call->count, call->error);
  if (!queued) return PACKRT_NO_MEMORY;
  packrt_tensor *tensors = (packrt_tensor *)(queued->values + call->count);
  for (int32_t i = 0; i < call->count; i++) {
    tensors[i] = *call->args[i].as.tensor;
    queued->values[i] = (packrt_value){.type = PACKRT_TYPE_TENSOR, .as.tensor = &tensors[i]};
  }
  queued->call.args = queued->values;
  queued->call.type_codes = (int32_t *)(tensors + call->count);
  return PACKRT_OK;
}

static packrt_status run_call(const packrt_simulator *simulator, command *queued,
                              packrt_error *error) {
  if (simulator->poll) PACKRT_TRY(simulator->poll());
  packrt_call call = queued->call;
  // TVM's kernels check for the device type that they were built for.
  bool keeps_type = call.function->convention && !simulator->options.cpu_kernels;
  for (int32_t i = 0; i < call.count; i++) {
    packrt_tensor *tensor = queued->values[i].as.tensor;
    if (tensor->device.type == PACKRT_DEVICE_CPU) continue;
    PACKRT_TRY(translate(simulator, (uintptr_t)tensor->data, packrt_tensor_bytes(tensor),
                         &tensor->data, error));
    if (!keeps_type) tensor->device.type = PACKRT_DEVICE_CPU;
  }
  packrt_scratch scratch;
  prt_scratch_init(&scratch, simulator->heap, PACKRT_TVM_ALIGNMENT);
  call.scratch = &scratch;
  call.pool = NULL;
  call.error = error;
  prt_lower(call.function, queued->values, call.count, call.type_codes);
  packrt_status status = prt_invoke(&call);
  prt_scratch_reset(&scratch, NULL, 0);
  return status;
}

static packrt_status execute(packrt_simulator *simulator, command *queued, packrt_error *error) {
  PACKRT_TRY(obey_failure(simulator, queued->operation, error));
  if (queued->operation == PACKRT_SIMULATOR_CALL) return run_call(simulator, queued, error);
  void *data;
  PACKRT_TRY(translate(simulator, queued->address, queued->bytes, &data, error));
  bool inward = queued->operation == PACKRT_SIMULATOR_COPY_IN;
  memcpy(inward ? data : queued->host, inward ? queued->host : data, queued->bytes);
  return PACKRT_OK;
}

static command *dequeue(packrt_simulator *simulator) {
  command *first = simulator->queue;
  if (first) simulator->queue = first->next;
  if (!simulator->queue) simulator->tail = &simulator->queue;
  return first;
}

static packrt_status simulate_sync(void *context, packrt_error *error) {
  packrt_status status = obey_failure(context, PACKRT_SIMULATOR_SYNC, error);
  for (command *queued; (queued = dequeue(context)) != NULL; free(queued)) {
    if (status != PACKRT_OK) continue;
    status = execute(context, queued, error);
    if (status == PACKRT_OK) continue;
    prt_complete_error(error, status);
    error->node = queued->node;
  }
  return status;
}

packrt_simulator *packrt_simulator_new(const packrt_simulator_options *options) {
  packrt_simulator *simulator = calloc(1, sizeof *simulator);
  if (!simulator) return NULL;
  simulator->options = *options;
  if (options->memory_bytes > UINTPTR_MAX / 8) simulator->options.memory_bytes = UINTPTR_MAX / 8;
  simulator->tail = &simulator->queue;
  simulator->heap = packrt_heap_new();
  if (simulator->heap) return simulator;
  free(simulator);
  return NULL;
}

packrt_driver packrt_simulator_driver(packrt_simulator *simulator) {
  return (packrt_driver){.device_type = simulator->options.device_type,
                         .context = simulator,
                         .alloc = simulate_alloc,
                         .release = simulate_release,
                         .copy_in = simulate_copy_in,
                         .copy_out = simulate_copy_out,
                         .sync = simulate_sync,
                         .functions = simulator->options.functions,
                         .launch = simulate_launch};
}

void packrt_simulator_fail(packrt_simulator *simulator, packrt_simulator_operation operation,
                           uint32_t after) {
  if ((uint32_t)operation < OPERATIONS) simulator->until_failure[operation] = (uint64_t)after + 1;
}

void prt_simulator_set_poll(packrt_simulator *simulator, prt_poll poll) { simulator->poll = poll; }

size_t packrt_simulator_used_bytes(const packrt_simulator *simulator) {
  size_t used = 0;
  for (const block *at = simulator->blocks; at; at = at->next) used += at->bytes;
  return used;
}

void packrt_simulator_free(packrt_simulator *simulator) {
  if (!simulator) return;
  while (simulator->queue) free(dequeue(simulator));
  while (simulator->blocks) simulate_release(simulator, simulator->blocks->address);
  packrt_heap_free(simulator->heap);
  free(simulator);
}
