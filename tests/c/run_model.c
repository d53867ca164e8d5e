// run_model FOLDER THREADS GRAPH PARAMS LIBRARY, with "" for a file that is not needed.
// Reads FOLDER/input<i>, and writes FOLDER/output<i>. The model is opened twice, and the first is
// run and closed before the second runs.
#include <stdio.h>
#include <stdlib.h>

#include "packrt/host.h"

static char message[1024];

static void require(bool condition, const char *what) {
  if (condition) return;
  (void)fprintf(stderr, "%s\n", what);
  exit(1);
}

static void transfer(const char *folder, bool output, uint32_t index, const packrt_tensor *tensor) {
  char path[4096];
  (void)snprintf(path, sizeof path, "%s/%s%u", folder, output ? "output" : "input",
                 (unsigned)index);
  FILE *file = fopen(path, output ? "wb" : "rb");
  require(file != NULL, path);
  size_t bytes = packrt_tensor_bytes(tensor);
  size_t moved =
      output ? fwrite(tensor->data, 1, bytes, file) : fread(tensor->data, 1, bytes, file);
  require(fclose(file) == 0 && moved == bytes, path);
}

static const char *optional(const char *path) { return *path ? path : NULL; }

int main(int argc, char **argv) {
  require(argc == 6, "usage: run_model FOLDER THREADS GRAPH PARAMS LIBRARY");
  packrt_error error = packrt_error_init(message, sizeof message);
  packrt_table linked = packrt_system_lib_table(NULL);
  packrt_simulator *simulator = packrt_simulator_new(
      &(packrt_simulator_options){.device_type = PACKRT_DEVICE_EXTERNAL, .memory_bytes = 1 << 20});
  require(simulator != NULL, "no memory");
  packrt_driver driver = packrt_simulator_driver(simulator);
  packrt_session_options options = {.threads = (int)strtol(argv[2], NULL, 10),
                                    .graph = optional(argv[3]),
                                    .params = optional(argv[4]),
                                    .library = optional(argv[5]),
                                    .functions = &linked};
  packrt_session *sessions[2];
  for (int i = 0; i < 2; i++) {
    if (packrt_session_open(&sessions[i], &options, &error) == PACKRT_OK) continue;
    // A model that needs a device gets the simulator.
    require(error.status == PACKRT_UNSUPPORTED, message);
    options.drivers = &driver;
    options.driver_count = 1;
    require(!packrt_session_open(&sessions[i], &options, &error), message);
  }
  for (int i = 0; i < 2; i++) {
    packrt_executor *executor = packrt_session_executor(sessions[i]);
    packrt_tensor tensor;
    for (uint32_t k = 0; !packrt_input_buffer(executor, k, &tensor, NULL); k++)
      transfer(argv[1], false, k, &tensor);
    require(!packrt_run(executor, &error), message);
    for (uint32_t k = 0; !packrt_get_output(executor, k, &tensor, NULL); k++)
      transfer(argv[1], true, k, &tensor);
    packrt_session_close(sessions[i]);
  }
  require(!packrt_simulator_used_bytes(simulator), "device memory was not released");
  packrt_simulator_free(simulator);
  return 0;
}
