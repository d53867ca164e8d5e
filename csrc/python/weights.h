// Part of pyloader's extension: what planning needs beyond the C API. A model has too many names
// and weights for a call from Python each.
#ifndef PYLOADER_WEIGHTS_H
#define PYLOADER_WEIGHTS_H

#include <string.h>

#include "../core/plan.h"
#include "packrt/graph.h"

// Adds a name and a NUL to `text`, unless that is NULL. Returns the new size.
static size_t pyloader_append_name(char *text, size_t size, const char *name, size_t name_bytes) {
  if (text) {
    memcpy(text + size, name, name_bytes);
    text[size + name_bytes] = '\0';
  }
  return size + name_bytes + 1;
}

// These three write names that each end in a NUL, and return their size. `text` may be NULL.
static size_t pyloader_argument_names(const packrt_graph *graph, char *text) {
  size_t size = 0;
  const char *name;
  for (uint32_t i = 0; (name = packrt_graph_argument(graph, i)); i++) {
    size = pyloader_append_name(text, size, name, strlen(name));
  }
  return size;
}

static size_t pyloader_function_names(const packrt_graph *graph, char *text) {
  size_t size = 0;
  const char *name;
  for (uint32_t i = 0; (name = packrt_graph_function(graph, i)); i++) {
    size = pyloader_append_name(text, size, name, strlen(name));
  }
  return size;
}

static size_t pyloader_param_names(const packrt_params *params, char *text) {
  size_t size = 0;
  packrt_params cursor = *params;
  packrt_param param;
  while (packrt_params_next(&cursor, &param)) {
    size = pyloader_append_name(text, size, param.name, param.name_bytes);
  }
  return size;
}

// Whether every tensor is one that all versions of TVM store alike, and that NumPy can hold.
static bool pyloader_params_are_plain(const packrt_params *params) {
  packrt_params cursor = *params;
  packrt_param param;
  while (packrt_params_next(&cursor, &param)) {
    packrt_dtype type = param.dtype;
    bool is_number = type.code == PACKRT_INT || type.code == PACKRT_UINT ||
                     (type.code == PACKRT_FLOAT && type.bits > 8);
    bool has_usual_width = type.bits == 8 || type.bits == 16 || type.bits == 32 || type.bits == 64;
    if (!is_number || !has_usual_width || type.lanes != 1 || !param.bytes) return false;
    if (memchr(param.name, '\0', param.name_bytes)) return false;
  }
  return true;
}

// Binds the graph's argument i to `tensors[choices[i]]`, unless that choice is negative. A tensor
// with no data takes the next bytes of `joined`, which are copied to an aligned place in `copies`.
static packrt_status pyloader_bind_weights(packrt_graph *graph, const int32_t *choices,
                                           packrt_tensor *const *tensors, const char *joined,
                                           char *copies, size_t alignment, packrt_error *error) {
  const char *name;
  for (uint32_t i = 0; (name = packrt_graph_argument(graph, i)); i++) {
    if (choices[i] < 0) continue;
    packrt_tensor value = *tensors[choices[i]];
    if (!value.data) {
      size_t bytes = packrt_tensor_bytes(&value);
      copies += (alignment - (uintptr_t)copies % alignment) % alignment;
      value.data = memcpy(copies, joined, bytes);
      copies += bytes;
      joined += bytes;
    }
    PACKRT_TRY(packrt_graph_bind_weight(graph, name, &value, error));
  }
  return PACKRT_OK;
}

static bool pyloader_reuses_inputs(const packrt_model *model) {
  return model->flags & PRT_PLAN_REUSES_INPUTS;
}

#endif
