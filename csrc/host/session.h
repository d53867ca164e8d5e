// A session in steps, for callers whose model is not in files.
#ifndef PRT_SESSION_H
#define PRT_SESSION_H

#include "file.h"
#include "packrt/graph.h"
#include "packrt/host.h"

enum { PRT_CUSTOM_LIBRARY, PRT_KERNEL_LIBRARY, PRT_SESSION_LIBRARIES };

struct packrt_session {
  prt_file graph_file;
  prt_file params_file;
  prt_file library_file;
  packrt_bytes json;
  packrt_params params;
  prt_file bundle_file;
  packrt_bundle bundle;
  uint32_t stage;
  packrt_library *libraries[PRT_SESSION_LIBRARIES];
  const void *modules[PRT_SESSION_LIBRARIES];  // in the bundle, what they were loaded from
  packrt_table *library_table;
  const packrt_table *callers_functions;
  packrt_table *tables;  // copies of the caller's, then the library's and our own
  packrt_function *kernels;
  void *model_memory;
  void *arena;
  packrt_model model;
  packrt_executor_options options;
  packrt_devices devices;
  packrt_executor executor;
};

// Reads the files that `options` names, and loads the library.
packrt_status prt_session_new(packrt_session **session, const packrt_session_options *options,
                              packrt_error *error);

// Builds the model from `json` and `params`, in place of any earlier one, and starts the executor.
packrt_status prt_session_start(packrt_session *session, packrt_error *error);

// The same for a stage of the bundle.
packrt_status prt_session_enter_stage(packrt_session *session, uint32_t stage, packrt_error *error);

#endif
