// The runtime's own operations as packed functions, for languages that have only the stack.
#include <stdlib.h>
#include <string.h>

#include "../core/error.h"
#include "session.h"

// A handle is a serial number that is never used again, so a stale one is an error, not a fault.
typedef struct instance {
  struct instance *next;
  uintptr_t serial;
  packrt_session *session;
} instance;

enum { OPERATIONS = 9 };

struct packrt_runtime {
  packrt_table table;
  packrt_function functions[OPERATIONS];
  instance *instances;
  uintptr_t last_serial;
  packrt_tensor result;
};

static packrt_status find(packrt_call *call, const char *types, instance ***link) {
  packrt_runtime *runtime = call->function->context;
  PACKRT_TRY(packrt_check_args(call, types));
  for (*link = &runtime->instances; **link; *link = &(**link)->next) {
    if ((**link)->serial != (uintptr_t)call->args[0].as.handle) continue;
    if (!(**link)->session->executor.running) return PACKRT_OK;
    return PACKRT_FAIL(call->error, PACKRT_NOT_READY, "the model is in the middle of a run");
  }
  return PACKRT_FAIL(call->error, PACKRT_NOT_FOUND,
                     "the handle is not a model, or its model was destroyed");
}

static packrt_status find_executor(packrt_call *call, const char *types,
                                   packrt_executor **executor) {
  instance **link;
  PACKRT_TRY(find(call, types, &link));
  *executor = &(*link)->session->executor;
  return PACKRT_OK;
}

static uint32_t to_index(int64_t value) {
  return value >= 0 && value < UINT32_MAX ? (uint32_t)value : UINT32_MAX;
}

static packrt_status start(packrt_call *call, packrt_session **session) {
  packrt_runtime *runtime = call->function->context;
  const char *json = call->args[0].as.string;
  const char *library = call->args[1].as.string;
  uint32_t threads = to_index(call->args[2].as.integer);
  packrt_session_options options = {.library = *library ? library : NULL,
                                    .threads = threads <= INT32_MAX ? (int)threads : -1,
                                    .functions = runtime->table.next};
  PACKRT_TRY(prt_session_new(session, &options, call->error));
  if (*json) {
    PACKRT_TRY(prt_file_copy(&(*session)->graph_file, json, strlen(json), call->error));
    (*session)->json = (packrt_bytes){(*session)->graph_file.data, strlen(json)};
  }
  return prt_session_start(*session, call->error);
}

static packrt_status create(packrt_call *call) {
  packrt_runtime *runtime = call->function->context;
  PACKRT_TRY(packrt_check_args(call, "ssi"));
  instance *made = prt_allocate(sizeof *made, call->error);
  if (!made) return PACKRT_NO_MEMORY;
  packrt_status status = start(call, &made->session);
  if (status != PACKRT_OK) {
    packrt_session_close(made->session);
    free(made);
    return status;
  }
  made->serial = ++runtime->last_serial;
  made->next = runtime->instances;
  runtime->instances = made;
  call->result.type = PACKRT_TYPE_HANDLE;
  call->result.as.handle = (void *)made->serial;
  return PACKRT_OK;
}

static packrt_status load_params(packrt_call *call) {
  instance **link;
  PACKRT_TRY(find(call, "hy", &link));
  packrt_session *session = (*link)->session;
  prt_file file;
  PACKRT_TRY(prt_file_copy(&file, call->args[1].as.bytes->data, call->args[1].as.bytes->size,
                           call->error));
  packrt_params earlier = session->params;
  packrt_status status = packrt_params_open(&session->params, file.data, file.size, call->error);
  if (status == PACKRT_OK) status = prt_session_start(session, call->error);
  if (status == PACKRT_OK) {
    prt_file_close(&session->params_file);
    session->params_file = file;
    return PACKRT_OK;
  }
  session->params = earlier;
  prt_session_start(session, NULL);
  prt_file_close(&file);
  return status;
}

static packrt_status set_input(packrt_call *call) {
  bool named = call->count > 1 && call->args[1].type == PACKRT_TYPE_STRING;
  bool raw = call->count > 2 && call->args[2].type == PACKRT_TYPE_BYTES;
  packrt_executor *executor;
  PACKRT_TRY(find_executor(call, (char[]){'h', named ? 's' : 'i', raw ? 'y' : 't', 0}, &executor));
  const packrt_value *args = call->args;
  uint32_t index = to_index(args[1].as.integer);
  if (named)
    PACKRT_TRY(packrt_model_find_input(executor->model, args[1].as.string, &index, call->error));
  if (!raw) return packrt_set_input_tensor(executor, index, args[2].as.tensor, call->error);
  return packrt_set_input(executor, index, args[2].as.bytes->data, args[2].as.bytes->size,
                          call->error);
}

static packrt_status run(packrt_call *call) {
  packrt_executor *executor;
  PACKRT_TRY(find_executor(call, "h", &executor));
  return packrt_run(executor, call->error);
}

static packrt_status get_output(packrt_call *call) {
  packrt_runtime *runtime = call->function->context;
  packrt_executor *executor;
  PACKRT_TRY(find_executor(call, "hi", &executor));
  PACKRT_TRY(packrt_get_output(executor, to_index(call->args[1].as.integer), &runtime->result,
                               call->error));
  call->result = (packrt_value){.type = PACKRT_TYPE_TENSOR, .as.tensor = &runtime->result};
  return PACKRT_OK;
}

static packrt_status count_list(packrt_call *call, packrt_list list) {
  packrt_executor *executor;
  PACKRT_TRY(find_executor(call, "h", &executor));
  call->result = (packrt_value){.type = PACKRT_TYPE_INT,
                                .as.integer = packrt_model_count(executor->model, list)};
  return PACKRT_OK;
}

static packrt_status input_count(packrt_call *call) { return count_list(call, PACKRT_INPUTS); }
static packrt_status output_count(packrt_call *call) { return count_list(call, PACKRT_OUTPUTS); }

static packrt_status input_name(packrt_call *call) {
  packrt_executor *executor;
  packrt_tensor_info info;
  PACKRT_TRY(find_executor(call, "hi", &executor));
  if (!packrt_model_tensor(executor->model, PACKRT_INPUTS, to_index(call->args[1].as.integer),
                           &info)) {
    return PACKRT_FAIL(call->error, PACKRT_NOT_FOUND, "there is no input %lld",
                       (long long)call->args[1].as.integer);
  }
  call->result = (packrt_value){.type = PACKRT_TYPE_STRING, .as.string = info.name};
  return PACKRT_OK;
}

static void drop(instance **link) {
  instance *dropped = *link;
  *link = dropped->next;
  packrt_session_close(dropped->session);
  free(dropped);
}

static packrt_status destroy(packrt_call *call) {
  instance **link;
  PACKRT_TRY(find(call, "h", &link));
  drop(link);
  return PACKRT_OK;
}

packrt_runtime *packrt_runtime_new(const packrt_table *functions) {
  packrt_runtime *runtime = calloc(1, sizeof *runtime);
  if (!runtime) return NULL;
  const packrt_function operations[OPERATIONS] = {
      PACKRT_FUNCTION("packrt.create", create, NULL, runtime),
      PACKRT_FUNCTION("packrt.load_params", load_params, NULL, runtime),
      PACKRT_FUNCTION("packrt.set_input", set_input, NULL, runtime),
      PACKRT_FUNCTION("packrt.run", run, NULL, runtime),
      PACKRT_FUNCTION("packrt.get_output", get_output, NULL, runtime),
      PACKRT_FUNCTION("packrt.input_count", input_count, NULL, runtime),
      PACKRT_FUNCTION("packrt.input_name", input_name, NULL, runtime),
      PACKRT_FUNCTION("packrt.output_count", output_count, NULL, runtime),
      PACKRT_FUNCTION("packrt.destroy", destroy, NULL, runtime),
  };
  memcpy(runtime->functions, operations, sizeof operations);
  runtime->table = (packrt_table)PACKRT_TABLE(runtime->functions, functions);
  return runtime;
}

const packrt_table *packrt_runtime_table(const packrt_runtime *runtime) {
  return runtime ? &runtime->table : NULL;
}

void packrt_runtime_free(packrt_runtime *runtime) {
  while (runtime && runtime->instances) drop(&runtime->instances);
  free(runtime);
}
