#include "session.h"

#include <stdlib.h>
#include <string.h>

#include "../core/error.h"
#include "../format/graph.h"
#include "library.h"
#include "packrt/ops.h"
#include "packrt/tvm.h"

static packrt_status in_file(packrt_status status, const char *path, packrt_error *error) {
  if (status != PACKRT_OK && path) PACKRT_NOTE(error, " (in '%s')", path);
  return status;
}

static packrt_status open_library(packrt_session *session, const char *path, packrt_error *error) {
  const prt_file *file = &session->library_file;
  PACKRT_TRY(prt_library_open(&session->libraries[PRT_KERNEL_LIBRARY], file->data, file->size, path,
                              error));
  packrt_library_info info;
  PACKRT_TRY(packrt_library_inspect(file->data, file->size, &info, error));
  if (!info.blob.size) {
    prt_file_close(&session->library_file);
    return PACKRT_OK;
  }
  return packrt_tvm_blob_open(info.blob.data, info.blob.size, &session->json, &session->params,
                              error);
}

packrt_status prt_session_new(packrt_session **made, const packrt_session_options *options,
                              packrt_error *error) {
  packrt_session *session = *made = prt_allocate(sizeof *session, error);
  if (!session) return PACKRT_NO_MEMORY;
  session->callers_functions = options->functions;
  session->options.cache_calls = true;
  packrt_devices_init(&session->devices, options->drivers, options->driver_count);
  if (options->driver_count) session->options.devices = &session->devices;
  session->options.heap = packrt_heap_new();
  if (!session->options.heap) return PACKRT_FAIL(error, PACKRT_NO_MEMORY, "cannot allocate a heap");
  if (options->threads < 0 || options->threads > 1) {
    PACKRT_TRY(packrt_pool_new(&session->options.pool, options->threads, error));
  }
  if (options->library) {
    PACKRT_TRY(prt_file_open(&session->library_file, options->library, error));
    PACKRT_TRY(in_file(open_library(session, options->library, error), options->library, error));
  }
  if (options->graph) {
    PACKRT_TRY(prt_file_open(&session->graph_file, options->graph, error));
    session->json = (packrt_bytes){session->graph_file.data, session->graph_file.size};
  }
  if (!options->params) return PACKRT_OK;
  const prt_file *file = &session->params_file;
  PACKRT_TRY(prt_file_open(&session->params_file, options->params, error));
  return in_file(packrt_params_open(&session->params, file->data, file->size, error),
                 options->params, error);
}

// The caller's tables come first, and are copied so that their chain can lead on to ours.
static packrt_status chain_tables(packrt_session *session, packrt_error *error) {
  size_t count = 0;
  for (const packrt_table *table = session->callers_functions; table; table = table->next) count++;
  packrt_table *next = session->tables = prt_allocate((count + 3) * sizeof *next, error);
  if (!next) return PACKRT_NO_MEMORY;
  session->options.functions = next;
  for (const packrt_table *table = session->callers_functions; table; table = table->next, next++) {
    *next = (packrt_table){table->functions, table->count, next + 1};
  }
  session->library_table = next;
  next[0].next = &next[1];
  next[1] = packrt_sort_table(&next[2]);
  next[2] = packrt_ops_table(NULL);
  return PACKRT_OK;
}

static packrt_status build_model(packrt_session *session, packrt_graph *graph,
                                 packrt_error *error) {
  PACKRT_TRY(chain_tables(session, error));
  if (session->params.end) PACKRT_TRY(packrt_graph_bind_params(graph, &session->params, error));
  PACKRT_TRY(packrt_graph_bind_state(graph, error));
  packrt_function lookup;
  if (packrt_library_find(session->libraries[PRT_KERNEL_LIBRARY], "_lookup_linked_param",
                          &lookup)) {
    PACKRT_TRY(packrt_graph_bind_linked(graph, &(packrt_table){&lookup, 1, NULL}, error));
  }
  packrt_build_options options = {.alignment = PACKRT_TVM_ALIGNMENT,
                                  .functions = session->options.functions};
  size_t bytes = packrt_model_bytes(graph, &options);
  session->model_memory = prt_allocate(bytes, error);
  if (!session->model_memory) return PACKRT_NO_MEMORY;
  return packrt_model_build(&session->model, graph, &options, session->model_memory, bytes, error);
}

static packrt_status start_executor(packrt_session *session, packrt_error *error) {
  uint32_t count = packrt_model_count(&session->model, PACKRT_FUNCTIONS);
  session->kernels = prt_allocate(count * sizeof *session->kernels, error);
  if (!session->kernels) return PACKRT_NO_MEMORY;
  packrt_table *table = session->library_table;
  table->functions = session->kernels;
  table->count = count;
  packrt_function_info info;
  for (uint32_t i = 0; packrt_model_function(&session->model, i, &info); i++) {
    packrt_function *entry = &session->kernels[i];
    *entry = (packrt_function){.name = info.name};
    if (!packrt_library_find(session->libraries[PRT_CUSTOM_LIBRARY], info.name, entry))
      (void)packrt_library_find(session->libraries[PRT_KERNEL_LIBRARY], info.name, entry);
  }
  size_t bytes = packrt_executor_bytes(&session->model, &session->options);
  if (session->options.devices) bytes = prt_add(bytes, packrt_devices_bytes(&session->model));
  session->arena = prt_allocate(bytes, error);
  if (!session->arena) return PACKRT_NO_MEMORY;
  return packrt_executor_init(&session->executor, &session->model, &session->options,
                              session->arena, bytes, error);
}

static void stop(packrt_session *session) {
  packrt_devices_release(&session->devices);
  free(session->arena);
  free(session->model_memory);
  free(session->kernels);
  free(session->tables);
  session->arena = session->model_memory = NULL;
  session->kernels = NULL;
  session->tables = NULL;
  memset(&session->executor, 0, sizeof session->executor);
}

static packrt_status read_graph(packrt_graph *graph, void **work, packrt_error *error) {
  size_t bytes = packrt_graph_bytes(graph);
  free(*work);
  *work = malloc(bytes);
  return packrt_graph_read(graph, *work, bytes, error);
}

packrt_status prt_session_start(packrt_session *session, packrt_error *error) {
  stop(session);
  if (!session->json.data) {
    return PACKRT_FAIL(error, PACKRT_NOT_FOUND,
                       "no graph was given, and no library that holds one");
  }
  packrt_graph graph;
  void *work = NULL;
  prt_graph_guess(&graph, session->json.data, session->json.size);
  packrt_status status = read_graph(&graph, &work, NULL);
  if (status != PACKRT_OK) {
    status = packrt_graph_open(&graph, session->json.data, session->json.size, error);
    if (status == PACKRT_OK) status = read_graph(&graph, &work, error);
  }
  if (status == PACKRT_OK) status = build_model(session, &graph, error);
  free(work);
  PACKRT_TRY(status);
  return start_executor(session, error);
}

packrt_status prt_session_enter_stage(packrt_session *session, uint32_t stage,
                                      packrt_error *error) {
  stop(session);
  packrt_stage_info info;
  PACKRT_TRY(packrt_bundle_load(&session->bundle, stage, &session->model, error));
  packrt_bundle_stage(&session->bundle, stage, &info);
  const packrt_bytes modules[PRT_SESSION_LIBRARIES] = {info.custom_module, info.kernel_module};
  for (int i = 0; i < PRT_SESSION_LIBRARIES; i++) {
    if (session->modules[i] == modules[i].data) continue;
    packrt_library_close(session->libraries[i]);
    session->libraries[i] = NULL;
    session->modules[i] = NULL;
    if (modules[i].size)
      PACKRT_TRY(packrt_library_open_bytes(&session->libraries[i], modules[i].data, modules[i].size,
                                           error));
    session->modules[i] = modules[i].data;
  }
  session->stage = stage;
  PACKRT_TRY(chain_tables(session, error));
  return start_executor(session, error);
}

static void close_unless_borrowed(const packrt_model *model, prt_file *file) {
  packrt_tensor_info info;
  for (uint32_t i = 0; packrt_model_tensor(model, PACKRT_WEIGHTS, i, &info); i++) {
    if ((uintptr_t)info.weight - (uintptr_t)file->data < file->size) return;
  }
  prt_file_close(file);
}

static packrt_status open_bundle(packrt_session *session, const packrt_session_options *options,
                                 packrt_error *error) {
  if (options->graph || options->params || options->library) {
    return PACKRT_FAIL(error, PACKRT_MISMATCH,
                       "a bundle takes the place of the graph, params and library");
  }
  const prt_file *file = &session->bundle_file;
  PACKRT_TRY(prt_file_map(&session->bundle_file, options->bundle, error));
  PACKRT_TRY(packrt_bundle_open(&session->bundle, file->data, file->size, error));
  if (!options->skip_checksums) PACKRT_TRY(packrt_bundle_verify(&session->bundle, error));
  uint32_t stage;
  PACKRT_TRY(packrt_bundle_find(&session->bundle, options->network, &stage, error));
  return prt_session_enter_stage(session, stage, error);
}

packrt_status packrt_session_open(packrt_session **session, const packrt_session_options *options,
                                  packrt_error *error) {
  packrt_status status = prt_session_new(session, options, error);
  if (status == PACKRT_OK) {
    status = options->bundle
                 ? in_file(open_bundle(*session, options, error), options->bundle, error)
                 : prt_session_start(*session, error);
  }
  if (status != PACKRT_OK) {
    packrt_session_close(*session);
    *session = NULL;
    return status;
  }
  prt_file_close(&(*session)->graph_file);
  close_unless_borrowed(&(*session)->model, &(*session)->params_file);
  close_unless_borrowed(&(*session)->model, &(*session)->library_file);
  return PACKRT_OK;
}

packrt_executor *packrt_session_executor(packrt_session *session) {
  return session ? &session->executor : NULL;
}

void packrt_session_close(packrt_session *session) {
  if (!session) return;
  stop(session);
  packrt_pool_free(session->options.pool);
  packrt_heap_free(session->options.heap);
  for (int i = 0; i < PRT_SESSION_LIBRARIES; i++) packrt_library_close(session->libraries[i]);
  prt_file_close(&session->bundle_file);
  prt_file_close(&session->graph_file);
  prt_file_close(&session->params_file);
  prt_file_close(&session->library_file);
  free(session);
}
