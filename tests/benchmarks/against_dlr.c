// Times packrt and DLR in turns, and prints the best of each, in microseconds.
// Usage: against_dlr LIBDLR DLR_FOLDER GRAPH PARAMS LIBRARY RAW_INPUT BUNDLE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "packrt/host.h"

enum {
  DLR_LOAD,
  OUR_LOAD,
  DLR_RUN,
  OUR_RUN,
  OUR_RUN_TWO_THREADS,
  DLR_LOAD_NO_LIBRARY,
  BUNDLE_LOAD,
  FIGURES
};
static const char *const names[FIGURES] = {
    "dlr_load", "load", "dlr_run", "run", "run_two_threads", "dlr_load_no_library", "bundle_load"};
static double best[FIGURES];

static char message[512];
static packrt_error error = {.message = message, .capacity = sizeof message};

static double microseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static void must(int failure, const char *what) {
  if (!failure) return;
  fprintf(stderr, "%s failed. %s\n", what, message);
  exit(1);
}

static void record(int figure, double start) {
  double elapsed = microseconds() - start;
  if (best[figure] == 0 || elapsed < best[figure]) best[figure] = elapsed;
}

#define TIME(figure, call)         \
  do {                             \
    double start = microseconds(); \
    must((int)(call), #call);      \
    record(figure, start);         \
  } while (0)

static packrt_executor *open_with_input(packrt_session_options options, int threads,
                                        const void *input, size_t size) {
  packrt_session *session;
  options.threads = threads;
  must(packrt_session_open(&session, &options, &error), "loading");
  must(packrt_set_input(packrt_session_executor(session), 0, input, size, &error),
       "setting the input");
  return packrt_session_executor(session);
}

// From a path to a started executor, with the kernels of a library that is already loaded.
static void time_bundle_load(const char *path, const packrt_library *library) {
  double start = microseconds();
  int file = open(path, O_RDONLY);
  must(file < 0, "opening the bundle's file");
  size_t size = (size_t)lseek(file, 0, SEEK_END);
  void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
  must(data == MAP_FAILED, "mapping the bundle");
  close(file);
  packrt_bundle bundle;
  packrt_model model;
  must(packrt_bundle_open(&bundle, data, size, &error), "opening the bundle");
  must(packrt_bundle_load(&bundle, 0, &model, &error), "loading the stage");
  packrt_function *kernels = calloc(packrt_model_count(&model, PACKRT_FUNCTIONS), sizeof *kernels);
  packrt_table table = {kernels, 0, NULL};
  packrt_function_info info;
  for (uint32_t i = 0; packrt_model_function(&model, i, &info); i++)
    table.count += packrt_library_find(library, info.name, &kernels[table.count]);
  packrt_executor_options options = {.functions = &table, .cache_calls = true};
  size_t bytes = packrt_executor_bytes(&model, &options);
  void *arena = malloc(bytes);
  packrt_executor executor;
  must(packrt_executor_init(&executor, &model, &options, arena, bytes, &error), "starting");
  record(BUNDLE_LOAD, start);
  free(arena);
  free(kernels);
  munmap(data, size);
}

int main(int argc, char **argv) {
  // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the caller names the library
  void *library = argc == 8 ? dlopen(argv[1], RTLD_NOW) : NULL;
  must(!library, "opening DLR");
  int (*dlr_create)(void **, const char *, int, int) = dlsym(library, "CreateDLRModel");
  int (*dlr_set)(void **, const char *, const void *, void *, int) = dlsym(library, "SetDLRInput");
  int (*dlr_run)(void **) = dlsym(library, "RunDLRModel");
  int (*dlr_delete)(void **) = dlsym(library, "DeleteDLRModel");
  packrt_session_options options = {.graph = argv[3], .params = argv[4], .library = argv[5]};

  void *dlr;
  for (double end = microseconds() + 2e6; microseconds() < end;) {
    packrt_session *session;
    TIME(DLR_LOAD, dlr_create(&dlr, argv[2], 1, 0));
    dlr_delete(&dlr);
    TIME(OUR_LOAD, packrt_session_open(&session, &options, &error));
    packrt_session_close(session);
  }

  static char input[1 << 20];
  FILE *file = fopen(argv[6], "rb");
  must(!file, "opening the input");
  size_t size = fread(input, 1, sizeof input, file);
  fclose(file);
  packrt_executor *one = open_with_input(options, 1, input, size);
  packrt_executor *two = open_with_input(options, 2, input, size);
  packrt_tensor_info info;
  packrt_model_tensor(packrt_executor_model(one), PACKRT_INPUTS, 0, &info);
  must(dlr_create(&dlr, argv[2], 1, 0), "loading in DLR");
  must(dlr_set(&dlr, info.name, info.stored_shape, input, info.rank), "setting DLR's input");

  // While `dlr` is open its library stays loaded, so neither side pays for that.
  packrt_library *kernels;
  must(packrt_library_open(&kernels, options.library, &error), "loading the kernels");
  for (double end = microseconds() + 2e6; microseconds() < end;) {
    void *another;
    TIME(DLR_LOAD_NO_LIBRARY, dlr_create(&another, argv[2], 1, 0));
    dlr_delete(&another);
    time_bundle_load(argv[7], kernels);
  }

  for (double end = microseconds() + 4e6; microseconds() < end;) {
    for (int i = 0; i < 10; i++) TIME(DLR_RUN, dlr_run(&dlr));
    for (int i = 0; i < 10; i++) TIME(OUR_RUN, packrt_run(one, &error));
    for (int i = 0; i < 10; i++) TIME(OUR_RUN_TWO_THREADS, packrt_run(two, &error));
  }
  for (int figure = 0; figure < FIGURES; figure++) printf("%s %.2f\n", names[figure], best[figure]);
  return 0;
}
