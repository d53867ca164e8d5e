// The calling convention of TVM from 0.21. Its values are laid out as ours.
#include "../core/error.h"
#include "hooks.h"

typedef int (*kernel)(void *context, const packrt_value *args, int32_t count, packrt_value *result);

static packrt_status invoke(packrt_call *call) {
  packrt_call **running = prt_tvm_running();
  packrt_call *outer = prt_tvm_enter(running, call);
  int code = ((kernel)call->function->address)(call->function->context, call->args, call->count,
                                               &call->result);
  *running = outer;
  return code == 0 ? PACKRT_OK : prt_tvm_failure(call, code);
}

const packrt_convention packrt_tvm_ffi_convention = {NULL, invoke};

void prt_tvm_ffi_set_error_parts(const char *kind, const char **parts, int32_t count) {
  packrt_call *call = *prt_tvm_running();
  if (!call || call->reported) return;
  (void)PACKRT_FAIL(call->error, PACKRT_CALL_FAILED, "%s: ", kind);
  for (int32_t i = 0; i < count; i++) PACKRT_NOTE(call->error, "%s", parts[i]);
  call->reported = true;
}

void prt_tvm_ffi_set_error(const char *kind, const char *text) {
  prt_tvm_ffi_set_error_parts(kind, &text, 1);
}

int prt_tvm_ffi_call(void *handle, packrt_value *args, int32_t count, packrt_value *result) {
  packrt_value unused;
  return prt_tvm_call_back(handle, args, count, result ? result : &unused);
}

// Threads may race to here, but all of them store the same handle: the function's name.
int prt_tvm_ffi_init_once(void **handle, int (*init)(void **result)) {
  void *found = __atomic_load_n(handle, __ATOMIC_ACQUIRE);
  if (found) return 0;
  int code = init(&found);
  if (code == 0) __atomic_store_n(handle, found, __ATOMIC_RELEASE);
  return code;
}
