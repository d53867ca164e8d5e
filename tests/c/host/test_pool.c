#include <stdatomic.h>
#ifdef __linux__
#include <dirent.h>
#include <sched.h>
#endif

#include "check.h"
#include "packrt/host.h"
#include "tvm_hooks.h"

static atomic_int arrived;
static int failing;
static packrt_pool *pool;

static int meet(int index, task_group *group, void *closure) {
  (void)closure;
  if (!TVMBackendAllocWorkspace(1, 0, 1000, 0, 8)) return -1;
  if (index == failing) {
    TVMAPISetLastError("task gave up");
    return -1;
  }
  atomic_fetch_add(&arrived, 1);
  if (TVMBackendParallelBarrier(index, group) != 0) return -1;
  return atomic_load(&arrived) == group->count ? 0 : -1;
}

static int32_t kernel(void *context, const packrt_value *args, int32_t count, void *result) {
  (void)context, (void)count, (void)result;
  return TVMBackendParallelLaunch(meet, NULL, (int)args[0].as.integer);
}

static packrt_status launch(int tasks, int failing_task) {
  packrt_function function = {.name = "kernel",
                              .convention = &packrt_tvm_ffi_convention,
                              .address = (void (*)(void))kernel};
  packrt_table table = {&function, 1, NULL};
  packrt_value slot;
  packrt_stack stack;
  packrt_stack_init(&stack, &slot, 1, &table);
  stack.pool = pool;
  stack.heap = packrt_heap_new();
  atomic_store(&arrived, 0);
  failing = failing_task;
  packrt_push_int(&stack, tasks);
  packrt_status status = packrt_stack_call(&stack, "kernel", PACKRT_TYPE_NONE, NULL, &error);
  packrt_heap_free(stack.heap);
  return status;
}

#ifdef __linux__
static int thread_count(void) {
  int count = 0;
  DIR *tasks = opendir("/proc/self/task");
  if (!tasks) return -1;
  while (readdir(tasks)) count++;
  closedir(tasks);
  return count;
}

static void field_threads_start_on_demand_and_keep_affinity(void) {
  cpu_set_t before;
  cpu_set_t after;
  CPU_ZERO(&before);
  CPU_ZERO(&after);
  CHECK(sched_getaffinity(0, sizeof before, &before) == 0);
  int threads = thread_count();
  FAILS(packrt_pool_new(&pool, 0, &error), PACKRT_MISMATCH, "1 to 256");
  OK(launch(0, -1));
  OK(packrt_pool_new(&pool, 3, &error));
  CHECK(thread_count() == threads);
  OK(launch(0, -1));
  CHECK(atomic_load(&arrived) == 3 && thread_count() >= threads + 2);
  CHECK(sched_getaffinity(0, sizeof after, &after) == 0 && CPU_EQUAL(&before, &after));
}
#endif

static void a_failing_task_releases_the_barrier(void) {
  for (int round = 0; round < 12; round++) {
    FAILS(launch(3, round % 3), PACKRT_CALL_FAILED, "task gave up");
    OK(launch(2 + round % 2, -1));
  }
  FAILS(launch(4, -1), PACKRT_UNSUPPORTED, "barrier");
}

static void the_heap_keeps_its_blocks(void) {
  packrt_heap *heap = packrt_heap_new();
  void *first = heap->alloc(heap, 100, 128);
  CHECK((uintptr_t)first % 128 == 0 && heap->alloc(heap, 50, 128) != first);
  heap->release(heap, NULL);
  CHECK(heap->alloc(heap, 80, 128) == first && packrt_heap_bytes(heap) == 150);
  packrt_heap_free(heap);
}

int main(void) {
#ifdef __linux__
  RUN(field_threads_start_on_demand_and_keep_affinity);
#else
  if (packrt_pool_new(&pool, 3, &error) != PACKRT_OK) return 1;
#endif
  RUN(a_failing_task_releases_the_barrier);
  RUN(the_heap_keeps_its_blocks);
  packrt_pool_free(pool);
  return failures != 0;
}
