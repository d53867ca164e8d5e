// The call stack: push arguments onto storage of your own, then call a function by name.
//
//   packrt_value slots[8], sum;
//   packrt_stack stack;
//   packrt_stack_init(&stack, slots, 8, &table);
//   packrt_push_int(&stack, 2);
//   packrt_push_int(&stack, 3);
//   status = packrt_stack_call(&stack, "add", PACKRT_TYPE_INT, &sum, &error);
#ifndef PACKRT_STACK_H
#define PACKRT_STACK_H

#include "packrt/function.h"

PACKRT_BEGIN

typedef struct packrt_stack {
  // Optional, for functions that want scratch or threads.
  packrt_heap *heap;
  packrt_pool *pool;
  // The rest is private.
  const packrt_table *table;
  packrt_scratch *scratch;
  packrt_value *slots;
  size_t capacity;
  size_t count;
  size_t used;
  bool calling;
} packrt_stack;

// sizeof(packrt_stack), for languages that cannot read this header.
size_t packrt_stack_size(void);

// A scalar, string or handle takes one slot, bytes take two and a tensor four. A call to a TVM
// kernel takes one more for every four arguments.
void packrt_stack_init(packrt_stack *stack, packrt_value *slots, size_t capacity,
                       const packrt_table *table);

// A stack for calls from inside a function, with its caller's tables, scratch and threads.
void packrt_stack_init_nested(packrt_stack *stack, packrt_value *slots, size_t capacity,
                              const packrt_call *outer);

// Pushing onto a full stack writes nothing, and makes the next call fail with PACKRT_NO_MEMORY.
// A tensor's descriptor is copied. What a pointer leads to (characters, bytes, shape and data) is
// borrowed until the call returns.
void packrt_push_int(packrt_stack *stack, int64_t value);
void packrt_push_float(packrt_stack *stack, double value);
void packrt_push_bool(packrt_stack *stack, bool value);
void packrt_push_string(packrt_stack *stack, const char *text);
void packrt_push_bytes(packrt_stack *stack, const void *data, size_t size);
void packrt_push_handle(packrt_stack *stack, void *handle);
void packrt_push_tensor(packrt_stack *stack, const packrt_tensor *tensor);
void packrt_push_value(packrt_stack *stack, const packrt_value *value);

// Calls `name` with all that was pushed, and empties the stack, on failure too. A result of another
// type than `result_type` is PACKRT_MISMATCH. `result` may be NULL.
packrt_status packrt_stack_call(packrt_stack *stack, const char *name, int32_t result_type,
                                packrt_value *result, packrt_error *error);

PACKRT_END

#endif
