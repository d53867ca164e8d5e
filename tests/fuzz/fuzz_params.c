// Params: in place and through a source, which must agree. Also as a library's blob, and as a
// library.
#include "fuzz.h"

static bool read_from(void *context, size_t offset, void *buffer, size_t size) {
  memcpy(buffer, (const uint8_t *)context + offset, size);
  return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char text[256];
  packrt_error error = packrt_error_init(text, sizeof text);
  packrt_params mapped;
  packrt_params streamed;
  packrt_status status = packrt_params_open(&mapped, data, size, &error);
  fuzz_ok(status, &error);
  fuzz_require(packrt_params_open_source(&streamed, (packrt_source){read_from, (void *)data}, size,
                                         NULL) == status);
  packrt_param param;
  packrt_param twin;
  while (packrt_params_next(&mapped, &param)) {
    fuzz_touch(param.name, param.name_bytes);
    fuzz_touch(param.data, param.bytes);
    fuzz_require(packrt_params_next(&streamed, &twin) && twin.data_offset == param.data_offset &&
                 twin.bytes == param.bytes);
    char name[16];
    fuzz_ok(packrt_params_read_name(&streamed, &twin, name, sizeof name, &error), &error);
  }

  packrt_library_info library = {.blob = {data, size}};
  if (!fuzz_ok(packrt_library_inspect(data, size, &library, &error), &error))
    library.blob = (packrt_bytes){data, size};
  packrt_bytes graph;
  if (fuzz_ok(packrt_tvm_blob_open(library.blob.data, library.blob.size, &graph, &mapped, &error),
              &error)) {
    fuzz_touch(graph.data, graph.size);
    while (packrt_params_next(&mapped, &param)) fuzz_touch(param.data, param.bytes);
  }
  return 0;
}
