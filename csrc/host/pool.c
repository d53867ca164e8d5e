// A thread pool. Thread n runs tasks n, n + threads, and so on; the caller is thread 0. A waiting
// thread spins briefly, since the next loop is usually microseconds away, and then sleeps.
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "../core/call.h"
#include "../core/error.h"
#include "os/os.h"
#include "packrt/host.h"

enum { MAX_THREADS = 256, SPIN_NANOSECONDS = 500 * 1000, SPINS_PER_CHECK = 256, CACHE_LINE = 64 };

typedef struct thread_pool thread_pool;

typedef struct worker {
  thread_pool *pool;
  prt_os_thread thread;
  packrt_heap *heap;
  int index;
  unsigned seen;
  packrt_status status;
  packrt_error error;
  char message[1024];
} worker;

struct thread_pool {
  packrt_pool api;
  worker *workers;
  int started;  // threads, with the caller's
  unsigned forks_at_start;
  prt_os_monitor monitor;
  atomic_bool busy;
  atomic_int sleepers;
  // What the caller writes for each loop shares a cache line, and what the workers write another.
  _Alignas(CACHE_LINE) atomic_uint loops;
  int count;
  const packrt_call *call;
  packrt_task task;  // NULL ends the threads
  void *closure;
  _Alignas(CACHE_LINE) atomic_uint finished;
  atomic_uint arrivals;
  atomic_int failed;  // the first thread to fail, plus one
};

static void relax(void) {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static bool reached(thread_pool *pool, atomic_uint *counter, unsigned goal) {
  return (int)(atomic_load(counter) - goal) >= 0 ||
         (counter == &pool->arrivals && atomic_load(&pool->failed));
}

static void wait_for(thread_pool *pool, atomic_uint *counter, unsigned goal) {
  for (int64_t deadline = 0; !deadline || prt_os_nanoseconds() < deadline; prt_os_yield()) {
    for (int spin = 0; spin < SPINS_PER_CHECK; spin++, relax()) {
      if (reached(pool, counter, goal)) return;
    }
    if (!deadline) deadline = prt_os_nanoseconds() + SPIN_NANOSECONDS;
  }
  prt_os_lock(&pool->monitor);
  atomic_fetch_add(&pool->sleepers, 1);
  while (!reached(pool, counter, goal)) prt_os_wait(&pool->monitor);
  atomic_fetch_sub(&pool->sleepers, 1);
  prt_os_unlock(&pool->monitor);
}

static void wake(thread_pool *pool) {
  if (!atomic_load(&pool->sleepers)) return;
  prt_os_lock(&pool->monitor);
  prt_os_wake_all(&pool->monitor);
  prt_os_unlock(&pool->monitor);
}

static void run_share(worker *self) {
  thread_pool *pool = self->pool;
  packrt_scratch scratch;
  prt_scratch_init(&scratch, self->heap, pool->call->scratch->alignment);
  packrt_call call = *pool->call;
  call.pool = NULL;
  call.error = &self->error;
  if (self->index) call.scratch = &scratch;
  self->status = self->error.status = PACKRT_OK;
  for (int task = self->index; task < pool->count && !self->status; task += pool->started) {
    self->status = pool->task(&call, task, pool->count, pool->closure);
  }
  prt_scratch_reset(&scratch, NULL, 0);
  if (self->status != PACKRT_OK) {
    atomic_compare_exchange_strong(&pool->failed, &(int){0}, self->index + 1);
    wake(pool);
  }
}

static void serve(void *argument) {
  worker *self = argument;
  thread_pool *pool = self->pool;
  for (;;) {
    wait_for(pool, &pool->loops, ++self->seen);
    if (!pool->task) return;
    run_share(self);
    atomic_fetch_add(&pool->finished, 1);
    wake(pool);
  }
}

static bool has_threads(const thread_pool *pool) {
  return pool->started && pool->forks_at_start == prt_os_fork_count();
}

// If the system refuses a thread, the pool works with those that it has.
static void start_threads(thread_pool *pool) {
  prt_os_monitor_init(&pool->monitor);
  atomic_store(&pool->sleepers, 0);
  pool->forks_at_start = prt_os_fork_count();
  for (pool->started = 1; pool->started < pool->api.threads; pool->started++) {
    worker *next = &pool->workers[pool->started];
    next->seen = atomic_load(&pool->loops);
    next->thread = (prt_os_thread){.run = serve, .argument = next};
    if (!prt_os_thread_start(&next->thread)) break;
  }
}

static packrt_status report(worker *failed, packrt_error *error) {
  prt_complete_error(&failed->error, failed->status);
  return PRT_FAIL_SIZES(error, failed->status, failed->error.expected, failed->error.found, "%s",
                        failed->message);
}

static packrt_status run(packrt_pool *api, packrt_call *call, packrt_task task, void *closure,
                         int count) {
  thread_pool *pool = (thread_pool *)api;
  if (atomic_exchange(&pool->busy, true)) {
    return PACKRT_FAIL(call->error, PACKRT_NOT_READY,
                       "the thread pool is serving another executor");
  }
  if (!has_threads(pool)) start_threads(pool);
  pool->call = call;
  pool->task = task;
  pool->closure = closure;
  pool->count = count > 0 ? count : pool->started;
  atomic_store_explicit(&pool->finished, 0, memory_order_relaxed);
  atomic_store_explicit(&pool->arrivals, 0, memory_order_relaxed);
  atomic_store_explicit(&pool->failed, 0, memory_order_relaxed);
  atomic_fetch_add(&pool->loops, 1);
  wake(pool);
  run_share(&pool->workers[0]);
  wait_for(pool, &pool->finished, (unsigned)pool->started - 1);
  int failed = atomic_load(&pool->failed);
  packrt_status status = failed ? report(&pool->workers[failed - 1], call->error) : PACKRT_OK;
  atomic_store_explicit(&pool->busy, false, memory_order_release);
  return status;
}

static bool barrier(packrt_pool *api) {
  thread_pool *pool = (thread_pool *)api;
  if (pool->count > pool->started) return false;
  unsigned count = (unsigned)pool->count;
  unsigned ticket = atomic_fetch_add(&pool->arrivals, 1);
  wake(pool);
  wait_for(pool, &pool->arrivals, (ticket / count + 1) * count);
  return !atomic_load(&pool->failed);
}

packrt_status packrt_pool_new(packrt_pool **made, int threads, packrt_error *error) {
  *made = NULL;
  if (threads < 1 || threads > MAX_THREADS) {
    return PACKRT_FAIL(error, PACKRT_MISMATCH, "threads must be from 1 to 256, not %d", threads);
  }
  thread_pool *pool = prt_os_allocate(sizeof *pool, CACHE_LINE);
  bool whole = pool != NULL;
  if (pool) {
    memset(pool, 0, sizeof *pool);
    pool->api = (packrt_pool){threads, run, barrier};
    pool->workers = calloc((size_t)threads, sizeof(worker));
    whole = pool->workers != NULL;
  }
  for (int i = 0; whole && i < threads; i++) {
    worker *each = &pool->workers[i];
    each->pool = pool;
    each->index = i;
    each->error = packrt_error_init(each->message, sizeof each->message);
    each->heap = packrt_heap_new();
    whole = each->heap != NULL;
  }
  if (!whole) {
    packrt_pool_free((packrt_pool *)pool);
    return PACKRT_FAIL(error, PACKRT_NO_MEMORY, "cannot allocate a thread pool");
  }
  *made = &pool->api;
  return PACKRT_OK;
}

void packrt_pool_free(packrt_pool *api) {
  thread_pool *pool = (thread_pool *)api;
  if (!pool) return;
  if (has_threads(pool)) {
    pool->task = NULL;
    atomic_fetch_add(&pool->loops, 1);
    wake(pool);
    for (int i = 1; i < pool->started; i++) prt_os_thread_join(&pool->workers[i].thread);
    prt_os_monitor_destroy(&pool->monitor);
  }
  for (int i = 0; pool->workers && i < api->threads; i++) packrt_heap_free(pool->workers[i].heap);
  free(pool->workers);
  prt_os_free(pool);
}
