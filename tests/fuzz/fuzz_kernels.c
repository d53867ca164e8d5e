// Loading and running a damaged model on the built-in kernels. The input is params, then graph
// JSON.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  packrt_params params;
  if (packrt_params_open(&params, data, size, NULL) == PACKRT_OK)
    fuzz_load(data + params.end, size - params.end, &params);
  return 0;
}
