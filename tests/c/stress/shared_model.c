// shared_model BUNDLE LIBRARY INPUT EXPECTED: runs one model on several executors at once, each
// with a pool. Prints how many threads the pools started, and the bytes that sharing weights saved.
#include <pthread.h>

#include "packrt/ops.h"
#include "stress.h"

enum { EXECUTORS = 3, POOL_THREADS = 3, RUNS = 4, MOST_FUNCTIONS = 16 };

typedef struct runner {
  packrt_executor executor;
  packrt_executor_options options;
  size_t arena_bytes;
  void *arena;
  pthread_t thread;
} runner;

static pthread_barrier_t together;

static void *run_often(void *executor) {
  pthread_barrier_wait(&together);
  for (int i = 0; i < RUNS; i++) run_and_compare(executor);
  pthread_barrier_wait(&together);
  pthread_barrier_wait(&together);
  return NULL;
}

static void start(runner *self, const packrt_model *model, const packrt_table *functions,
                  const packrt_executor *share_with) {
  self->options = (packrt_executor_options){.functions = functions,
                                            .heap = packrt_heap_new(),
                                            .cache_calls = true,
                                            .share_with = share_with};
  REQUIRE(packrt_pool_new(&self->options.pool, POOL_THREADS, NULL) == PACKRT_OK);
  self->arena_bytes = packrt_executor_bytes(model, &self->options);
  self->arena = malloc(self->arena_bytes);
  REQUIRE(packrt_executor_init(&self->executor, model, &self->options, self->arena,
                               self->arena_bytes, NULL) == PACKRT_OK);
  REQUIRE(pthread_create(&self->thread, NULL, run_often, &self->executor) == 0);
}

int main(int argc, char **argv) {
  REQUIRE(argc == 5);
  read_tensor(&input, argv[3]);
  read_tensor(&expected, argv[4]);
  packrt_session *session;
  packrt_library *library;
  REQUIRE(packrt_session_open(&session, &(packrt_session_options){.bundle = argv[1]}, NULL) ==
          PACKRT_OK);
  REQUIRE(packrt_library_open(&library, argv[2], NULL) == PACKRT_OK);
  const packrt_model *model = packrt_executor_model(packrt_session_executor(session));

  packrt_function kernels[MOST_FUNCTIONS];
  packrt_table built_in = packrt_ops_table(NULL);
  packrt_table functions = {kernels, 0, &built_in};
  packrt_function_info info;
  for (uint32_t i = 0; i < MOST_FUNCTIONS && packrt_model_function(model, i, &info); i++) {
    functions.count += packrt_library_find(library, info.name, &kernels[functions.count]);
  }

  static runner runners[EXECUTORS];
  pthread_barrier_init(&together, NULL, EXECUTORS + 1);
  for (int i = 0; i < EXECUTORS; i++) {
    start(&runners[i], model, &functions, i ? &runners[0].executor : NULL);
  }
  int threads = count_entries("/proc/self/task");
  pthread_barrier_wait(&together);
  pthread_barrier_wait(&together);
  printf("%d %td\n", count_entries("/proc/self/task") - threads,
         (ptrdiff_t)(packrt_heap_bytes(runners[0].options.heap) -
                     packrt_heap_bytes(runners[1].options.heap)));
  pthread_barrier_wait(&together);

  for (int i = EXECUTORS - 1; i >= 0; i--) {
    pthread_join(runners[i].thread, NULL);
    packrt_pool_free(runners[i].options.pool);
    packrt_heap_free(runners[i].options.heap);
    free(runners[i].arena);
  }
  packrt_library_close(library);
  packrt_session_close(session);
  return 0;
}
