// The hooks that both conventions share. Outside a packed call, each of them fails.
#include "hooks.h"

#include "../core/bytes.h"
#include "../core/error.h"
#include "packrt/stack.h"

enum { CALLBACK_SLOTS = 4 * PRT_CALLBACK_ARGS };

packrt_status prt_tvm_failure(packrt_call *call, int code) {
  if (call->reported) return call->error->status;
  return PACKRT_FAIL(call->error, PACKRT_CALL_FAILED, "the kernel returned %d with no message",
                     code);
}

void *prt_tvm_alloc(int device_type, int device_id, uint64_t bytes, int code, int bits) {
  (void)device_type, (void)device_id, (void)code, (void)bits;
  packrt_call *call = *prt_tvm_running();
  return call ? packrt_scratch_alloc(call, prt_size(bytes)) : NULL;
}

int prt_tvm_free(int device_type, int device_id, void *block) {
  (void)device_type, (void)device_id;
  packrt_call *call = *prt_tvm_running();
  if (!call) return -1;
  packrt_scratch_free(call, block);
  return 0;
}

typedef struct launch {
  prt_tvm_task task;
  void *closure;
  packrt_pool *pool;
} launch;

static packrt_status run_task(packrt_call *worker, int index, int count, void *closure) {
  const launch *loop = closure;
  prt_task_group group = {loop->pool, count};
  packrt_call **running = prt_tvm_running();
  packrt_call *outer = prt_tvm_enter(running, worker);
  int code = loop->task(index, &group, loop->closure);
  *running = outer;
  return code == 0 ? PACKRT_OK : prt_tvm_failure(worker, code);
}

int prt_tvm_parallel_launch(prt_tvm_task task, void *closure, int count) {
  packrt_call *call = *prt_tvm_running();
  if (!call) return -1;
  launch loop = {task, closure, call->pool};
  if (packrt_parallel(call, run_task, &loop, count) == PACKRT_OK) return 0;
  call->reported = true;
  return -1;
}

int prt_tvm_parallel_barrier(int index, prt_task_group *group) {
  (void)index;
  packrt_pool *pool = group->pool;
  if (group->count == 1 || (pool && pool->barrier(pool))) return 0;
  packrt_call *call = *prt_tvm_running();
  if (call) {
    (void)PACKRT_FAIL(call->error, PACKRT_UNSUPPORTED,
                      "a barrier needs a thread for each of the kernel's %d tasks",
                      (int)group->count);
    call->reported = true;
  }
  return -1;
}

// The kernel keeps the handle in a static of its library, beyond the life of any executor. So the
// handle is the name itself, a constant of that library, and each call looks it up anew.
int prt_tvm_find_function(void *module, const char *name, void **handle) {
  (void)module;
  *handle = (void *)name;
  return 0;
}

static packrt_status set_device(const packrt_call *call, const packrt_value *args, int32_t count) {
  // Each device's driver is chosen by the plan, and there is one device of a type.
  if (count == 2 && args[1].type == PACKRT_TYPE_INT && args[1].as.integer == 0) return PACKRT_OK;
  return PACKRT_FAIL(call->error, PACKRT_UNSUPPORTED,
                     "the kernel selected a device other than number 0");
}

int prt_tvm_call_back(void *handle, const packrt_value *args, int32_t count, packrt_value *result) {
  packrt_call *call = *prt_tvm_running();
  if (!call || !handle) return -1;
  const char *name = handle;
  packrt_status status;
  *result = (packrt_value){0};
  if (strcmp(name, "__tvm_set_device") == 0 && !packrt_table_find(call->table, name)) {
    status = set_device(call, args, count);
  } else {
    packrt_value slots[CALLBACK_SLOTS];
    packrt_stack stack;
    packrt_stack_init_nested(&stack, slots, PACKRT_COUNT(slots), call);
    for (int32_t i = 0; i < count; i++) packrt_push_value(&stack, &args[i]);
    status = packrt_stack_call(&stack, name, PACKRT_TYPE_ANY, result, call->error);
  }
  call->reported = status != PACKRT_OK;
  return status == PACKRT_OK ? 0 : -1;
}
