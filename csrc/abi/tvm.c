// The calling convention of TVM up to 0.20.
#include "../core/bytes.h"
#include "../core/error.h"
#include "../core/tensor.h"
#include "hooks.h"

enum { CODE_UINT = 1, CODE_NULL = 4, CODE_OWNED_TENSOR = 13 };

// TVM's type code for each of our types.
static const uint8_t tvm_codes[] = {
    [PACKRT_TYPE_NONE] = CODE_NULL,
    [PACKRT_TYPE_INT] = 0,
    [PACKRT_TYPE_BOOL] = 15,
    [PACKRT_TYPE_FLOAT] = 2,
    [PACKRT_TYPE_HANDLE] = 3,
    [5] = 5,
    [6] = 6,
    [PACKRT_TYPE_TENSOR] = 7,
    [PACKRT_TYPE_STRING] = 11,
    [PACKRT_TYPE_BYTES] = 12,
};

typedef int (*kernel)(const void *values, const int32_t *codes, int32_t count,
                      packrt_payload *result, int32_t *result_code, void *context);

static int32_t to_code(int32_t type) {
  // Kernels older than the bool code take integers, and newer ones accept them.
  if (type == PACKRT_TYPE_BOOL) type = PACKRT_TYPE_INT;
  return (uint32_t)type < PACKRT_COUNT(tvm_codes) ? tvm_codes[type] : CODE_NULL;
}

static int32_t to_type(int32_t code) {
  if (code == CODE_UINT) return PACKRT_TYPE_INT;
  if (code == CODE_OWNED_TENSOR) return PACKRT_TYPE_TENSOR;
  for (int32_t type = 0; type < (int32_t)PACKRT_COUNT(tvm_codes); type++) {
    if (tvm_codes[type] == code) return type;
  }
  return PACKRT_TYPE_HANDLE;
}

// Packs the payloads together at the start of the array.
static void lower(packrt_value *args, int32_t count, int32_t *codes) {
  for (int32_t i = 0; i < count; i++) {
    packrt_value value;
    memcpy(&value, &args[i], sizeof value);
    if (value.type == PACKRT_TYPE_TENSOR)
      value.as.tensor->dtype = prt_legacy_dtype(value.as.tensor->dtype);
    codes[i] = to_code(value.type);
    memcpy((uint8_t *)args + (size_t)i * sizeof value.as, &value.as, sizeof value.as);
  }
}

static packrt_status invoke(packrt_call *call) {
  int32_t result_code = CODE_NULL;
  packrt_call **running = prt_tvm_running();
  packrt_call *outer = prt_tvm_enter(running, call);
  int code =
      ((kernel)call->function->address)(call->args, call->type_codes, call->count, &call->result.as,
                                        &result_code, call->function->context);
  *running = outer;
  if (code != 0) return prt_tvm_failure(call, code);
  if (result_code != CODE_NULL) call->result.type = to_type(result_code);
  return PACKRT_OK;
}

const packrt_convention packrt_tvm_convention = {lower, invoke};

void prt_tvm_set_error(const char *text) {
  packrt_call *call = *prt_tvm_running();
  // A failure of one of our hooks is the cause, and says more.
  if (!call || call->reported) return;
  (void)PACKRT_FAIL(call->error, PACKRT_CALL_FAILED, "%s", text);
  call->reported = true;
}

static packrt_dtype from_legacy(packrt_dtype dtype) {
  if (dtype.code == PACKRT_UINT && dtype.bits == 1)
    return (packrt_dtype){PACKRT_BOOL, 8, dtype.lanes};
  if (dtype.code == 6 || dtype.code == 7)
    dtype.code = dtype.code == 6 ? PRT_FLOAT8_E4M3FN : PRT_FLOAT8_E5M2;
  return dtype;
}

int prt_tvm_call(void *handle, packrt_payload *values, int32_t *codes, int count,
                 packrt_payload *result, int32_t *result_code) {
  if (count > PRT_CALLBACK_ARGS) {
    prt_tvm_set_error("a kernel called back with more than 16 arguments");
    return -1;
  }
  packrt_value args[PRT_CALLBACK_ARGS];
  packrt_tensor tensors[PRT_CALLBACK_ARGS];
  for (int i = 0; i < count; i++) {
    args[i] = (packrt_value){.type = to_type(codes[i]), .as = values[i]};
    if (args[i].type != PACKRT_TYPE_TENSOR || !values[i].tensor) continue;
    tensors[i] = *values[i].tensor;
    tensors[i].dtype = from_legacy(tensors[i].dtype);
    args[i].as.tensor = &tensors[i];
  }
  packrt_value returned;
  if (prt_tvm_call_back(handle, args, count, &returned) != 0) return -1;
  if (result) *result = returned.as;
  if (result_code) *result_code = to_code(returned.type);
  return 0;
}
