// Arguments grow up from the first slot, and the descriptors that they point to down from the last.
#include "packrt/stack.h"

#include "bytes.h"
#include "call.h"
#include "error.h"

enum { SCRATCH_ALIGNMENT = 128 };

size_t packrt_stack_size(void) { return sizeof(packrt_stack); }

void packrt_stack_init(packrt_stack *stack, packrt_value *slots, size_t capacity,
                       const packrt_table *table) {
  *stack = (packrt_stack){.table = table, .slots = slots, .capacity = slots ? capacity : 0};
}

void packrt_stack_init_nested(packrt_stack *stack, packrt_value *slots, size_t capacity,
                              const packrt_call *outer) {
  packrt_stack_init(stack, slots, capacity, outer->table);
  stack->scratch = outer->scratch;
  stack->pool = outer->pool;
}

// Keeps counting past the capacity, so that the error can state the need.
static void *reserve(packrt_stack *stack, size_t bytes) {
  stack->used += (bytes + sizeof(packrt_value) - 1) / sizeof(packrt_value);
  if (stack->used > stack->capacity) return NULL;
  return stack->slots + stack->capacity - (stack->used - stack->count);
}

void packrt_push_value(packrt_stack *stack, const packrt_value *value) {
  if (stack->calling) return;
  packrt_value pushed = *value;
  pushed.zero = 0;
  size_t descriptor_bytes = value->type == PACKRT_TYPE_TENSOR  ? sizeof(packrt_tensor)
                            : value->type == PACKRT_TYPE_BYTES ? sizeof(packrt_bytes)
                                                               : 0;
  bool points = descriptor_bytes || value->type == PACKRT_TYPE_STRING;
  if (points && !value->as.handle) {
    pushed.type = PACKRT_TYPE_NONE;
  } else if (descriptor_bytes) {
    pushed.as.handle = reserve(stack, descriptor_bytes);
    if (pushed.as.handle) memcpy(pushed.as.handle, value->as.handle, descriptor_bytes);
  }
  if (++stack->used <= stack->capacity && stack->slots) stack->slots[stack->count] = pushed;
  stack->count++;
}

static void push_pointer(packrt_stack *stack, int32_t type, const void *pointer) {
  packrt_value value = {.type = type};
  value.as.handle = (void *)pointer;
  packrt_push_value(stack, &value);
}

void packrt_push_int(packrt_stack *stack, int64_t value) {
  packrt_push_value(stack, &(packrt_value){.type = PACKRT_TYPE_INT, .as.integer = value});
}

void packrt_push_float(packrt_stack *stack, double value) {
  packrt_push_value(stack, &(packrt_value){.type = PACKRT_TYPE_FLOAT, .as.real = value});
}

void packrt_push_bool(packrt_stack *stack, bool value) {
  packrt_push_value(stack, &(packrt_value){.type = PACKRT_TYPE_BOOL, .as.integer = value});
}

void packrt_push_string(packrt_stack *stack, const char *text) {
  push_pointer(stack, PACKRT_TYPE_STRING, text);
}

void packrt_push_bytes(packrt_stack *stack, const void *data, size_t size) {
  push_pointer(stack, PACKRT_TYPE_BYTES, &(packrt_bytes){data, size});
}

void packrt_push_handle(packrt_stack *stack, void *handle) {
  push_pointer(stack, PACKRT_TYPE_HANDLE, handle);
}

void packrt_push_tensor(packrt_stack *stack, const packrt_tensor *tensor) {
  push_pointer(stack, PACKRT_TYPE_TENSOR, tensor);
}

static packrt_status call_function(packrt_stack *stack, packrt_call *call) {
  const packrt_function *function = call->function;
  if (function->convention && function->convention->lower) {
    call->type_codes = reserve(stack, stack->count * sizeof(int32_t));
  }
  if (stack->used > stack->capacity) {
    return PRT_FAIL_SIZES(call->error, PACKRT_NO_MEMORY, stack->used, stack->capacity,
                          "the call stack overflowed: %zu slots are needed, and it has %zu",
                          stack->used, stack->capacity);
  }
  packrt_needs needs = {0};
  if (function->prepare) PACKRT_TRY(function->prepare(call, &needs));
  prt_lower(function, stack->slots, call->count, call->type_codes);
  return prt_invoke(call);
}

packrt_status packrt_stack_call(packrt_stack *stack, const char *name, int32_t result_type,
                                packrt_value *result, packrt_error *error) {
  if (stack->calling) {
    return PACKRT_FAIL(error, PACKRT_NOT_READY,
                       "the stack is in use; a nested call needs packrt_stack_init_nested");
  }
  packrt_scratch scratch;
  prt_scratch_init(&scratch, stack->heap, SCRATCH_ALIGNMENT);
  packrt_error no_detail = {0};
  packrt_call call = {.function = packrt_table_find(stack->table, name),
                      .args = stack->slots,
                      .count = (int32_t)stack->count,
                      .error = error ? error : &no_detail,
                      .table = stack->table,
                      .scratch = stack->scratch ? stack->scratch : &scratch,
                      .pool = stack->pool};
  call.error->status = PACKRT_OK;
  stack->calling = true;
  packrt_status status = call.function ? call_function(stack, &call) : PACKRT_NOT_FOUND;
  stack->calling = false;
  stack->count = stack->used = 0;
  prt_scratch_reset(&scratch, NULL, 0);

  if (!call.function)
    return PACKRT_FAIL(error, PACKRT_NOT_FOUND, "no function is named '%s'", name);
  if (status != PACKRT_OK) {
    prt_complete_error(error, status);
    PACKRT_NOTE(error, " (in '%s')", name);
    return status;
  }
  if (result_type != PACKRT_TYPE_ANY && call.result.type != result_type) {
    return PRT_FAIL_SIZES(error, PACKRT_MISMATCH, (size_t)result_type, (size_t)call.result.type,
                          "'%s' returned %s, not %s", name, prt_type_name(call.result.type),
                          prt_type_name(result_type));
  }
  if (result) *result = call.result;
  return PACKRT_OK;
}
