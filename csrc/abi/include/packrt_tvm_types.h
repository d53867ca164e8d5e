// The declarations that TVM's C output uses, so that it compiles without TVM's headers. The layouts
// are tested against the real ones.
#ifndef PACKRT_TVM_TYPES_H
#define PACKRT_TVM_TYPES_H

#include <stddef.h>
#include <stdint.h>

#ifndef TVM_DLL
#define TVM_DLL __attribute__((visibility("default")))
#endif
#define TVM_WEAK __attribute__((weak))

typedef enum { kDLCPU = 1, kDLExtDev = 12 } DLDeviceType;

typedef struct {
  int32_t device_type;
  int32_t device_id;
} DLDevice;
typedef DLDevice DLContext;

typedef struct {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} DLDataType;

typedef struct {
  void *data;
  union {
    DLDevice device;
    DLDevice ctx;  // its name before TVM 0.8
  };
  int32_t ndim;
  DLDataType dtype;
  int64_t *shape;
  int64_t *strides;
  uint64_t byte_offset;
} DLTensor;

typedef union {
  int64_t v_int64;
  double v_float64;
  void *v_handle;
  const char *v_str;
} TVMValue;

// int is used where TVM's generated prototypes have it, since int32_t is long on some targets.
typedef int32_t (*TVMBackendPackedCFunc)(TVMValue *, int *, int, TVMValue *, int *, void *);

#ifdef __cplusplus
extern "C" {
#endif

void *TVMBackendAllocWorkspace(int device_type, int device_id, uint64_t bytes, int code, int bits);
int TVMBackendFreeWorkspace(int device_type, int device_id, void *block);
int TVMBackendGetFuncFromEnv(void *module, const char *name, void **handle);
void TVMAPISetLastError(const char *text);
int TVMFuncCall(void *handle, void *values, void *codes, int count, void *result,
                void *result_code);

#ifdef __cplusplus
}
#endif

#endif
