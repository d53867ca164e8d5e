// The modules that TVM serialises into a library's `__tvm_dev_mblob`.
#include "../core/bytes.h"
#include "../core/error.h"
#include "packrt/tvm.h"
#include "params.h"

// Past the end, it reads zeros and empty strings, and remembers.
typedef struct cursor {
  const uint8_t *data;
  size_t size;
  size_t at;
  bool overran;
} cursor;

static const uint8_t *take(cursor *in, size_t bytes) {
  if (!prt_within(in->at, bytes, in->size)) in->overran = true;
  if (in->overran) return NULL;
  in->at += bytes;
  return in->data + in->at - bytes;
}

static size_t take_size(cursor *in) {
  const uint8_t *bytes = take(in, 8);
  return bytes ? prt_size(prt_load64(bytes)) : 0;
}

static packrt_bytes take_string(cursor *in) {
  size_t length = take_size(in);
  const uint8_t *text = take(in, length);
  return text ? (packrt_bytes){text, length} : (packrt_bytes){"", 0};
}

static bool equals(packrt_bytes key, const char *text) {
  return key.size == strlen(text) && memcmp(key.data, text, key.size) == 0;
}

static packrt_status refuse(packrt_bytes key, packrt_error *error) {
  const char *kind = "code for a GPU or another runtime";
  if (equals(key, "VMExecutable")) kind = "a Relay VM executable";
  if (equals(key, "relax.Executable")) kind = "a Relax VM executable";
  if (equals(key, "AotExecutorFactory") || equals(key, "metadata_module")) kind = "an AOT executor";
  return PACKRT_FAIL(
      error, PACKRT_UNSUPPORTED,
      "the library holds %s (module '%.*s'); packrt runs graph executor models built for a CPU",
      kind, (int)(key.size < 100 ? key.size : 100), (const char *)key.data);
}

packrt_status packrt_tvm_blob_open(const void *blob, size_t size, packrt_bytes *graph_json,
                                   packrt_params *params, packrt_error *error) {
  *graph_json = (packrt_bytes){NULL, 0};
  *params = (packrt_params){.data = blob};
  cursor in = {blob, size, 0, false};
  size_t length = take_size(&in);
  if (prt_within(in.at, length, size)) in.size = in.at + length;
  for (size_t modules = take_size(&in); modules && !in.overran; modules--) {
    packrt_bytes key = take_string(&in);
    if (in.overran || equals(key, "_lib")) continue;
    if (equals(key, "_import_tree")) {
      take(&in, prt_multiply(take_size(&in), 8));
      take(&in, prt_multiply(take_size(&in), 8));
    } else if (equals(key, "GraphExecutorFactory") || equals(key, "GraphRuntimeFactory")) {
      if (graph_json->data)
        return PACKRT_FAIL(error, PACKRT_UNSUPPORTED, "the library holds more than one model");
      *graph_json = take_string(&in);
      size_t tensors = take_size(&in);
      if (in.overran) break;
      params->size = in.size;
      PACKRT_TRY(prt_params_scan(params, in.at, false, error));
      if (tensors != params->count) {
        return PRT_FAIL_SIZES(error, PACKRT_MALFORMED, params->count, tensors,
                              "the library's model has %zu names, but %zu tensors", params->count,
                              tensors);
      }
      in.at = params->end;
      take_string(&in);
    } else {
      return refuse(key, error);
    }
  }
  if (!in.overran) return PACKRT_OK;
  (void)PACKRT_FAIL(error, PACKRT_TRUNCATED,
                    "the library's embedded model is truncated at its byte %zu", in.at);
  PRT_SET(error, offset, in.at);
  return PACKRT_TRUNCATED;
}
