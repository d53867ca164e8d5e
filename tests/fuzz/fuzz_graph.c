// Graph JSON: read in two passes, and in the host's one.
#include "../../csrc/format/graph.h"
#include "fuzz.h"

static bool reads(packrt_graph *graph) {
  size_t bytes = packrt_graph_bytes(graph);
  void *memory = malloc(bytes);
  bool read = packrt_graph_read(graph, memory, bytes, NULL) == PACKRT_OK;
  free(memory);
  return read;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz_load(data, size, NULL);
  packrt_graph guessed;
  packrt_graph counted;
  prt_graph_guess(&guessed, data, size);
  if (reads(&guessed)) {
    fuzz_require(packrt_graph_open(&counted, data, size, NULL) == PACKRT_OK && reads(&counted));
    fuzz_require(memcmp(guessed.counts, counted.counts, sizeof counted.counts) == 0);
  }
  return 0;
}
