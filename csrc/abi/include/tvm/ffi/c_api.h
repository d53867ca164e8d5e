// Stands in for the tvm-ffi header of this name, with what the C output of TVM from 0.21 uses.
#ifndef PACKRT_TVM_FFI_C_API_H
#define PACKRT_TVM_FFI_C_API_H

#include "../../packrt_tvm_types.h"

// TVM writes float16 as `half` and leaves it undefined. On 32-bit Arm, GCC has the type only with
// -mfp16-format=ieee.
#ifdef __FLT16_MAX__
__extension__ typedef _Float16 half;
#endif

enum { kTVMFFINone = 0 };

typedef struct {
  int32_t type_index;
  uint32_t zero_padding;
  union {
    int64_t v_int64;
    double v_float64;
    void *v_ptr;
    const char *v_c_str;
  };
} TVMFFIAny;

#ifdef __cplusplus
extern "C" {
#endif

void TVMFFIErrorSetRaisedFromCStr(const char *kind, const char *text);
void TVMFFIErrorSetRaisedFromCStrParts(const char *kind, const char **parts, int32_t count);
int TVMFFIEnvModLookupFromImports(void *module, const char *name, void **handle);
int TVMFFIFunctionCall(void *handle, void *args, int32_t count, void *result);

#ifdef __cplusplus
}
#endif

#endif
