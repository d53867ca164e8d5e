// Kernels that TVM compiled: its calling conventions, and the functions that they call back.
#ifndef PACKRT_TVM_H
#define PACKRT_TVM_H

#include "packrt/function.h"
#include "packrt/params.h"

PACKRT_BEGIN

// LLVM kernels assume this alignment without checking: 128 from TVM 0.7 to 0.9, otherwise 64.
enum { PACKRT_TVM_ALIGNMENT = 128 };

// Six parameters, with separate values and type codes: TVM up to 0.20.
extern const packrt_convention packrt_tvm_convention;
// Four parameters, with tagged values: TVM from 0.21.
extern const packrt_convention packrt_tvm_ffi_convention;

// TVM's hooks take no context, so they find the running call in a variable: a thread-local one on a
// host, and elsewhere the static one that this function points to. A port that runs TVM's kernels
// in several tasks defines the function itself, with a variable for each.
// A build with the host layer does not have it.
packrt_call **packrt_tvm_running_call(void);

// tvm.contrib.sort.sort, .argsort, .topk and .argsort_nms, followed by `next`.
packrt_table packrt_sort_table(const packrt_table *next);

// Finds the graph and weights in the bytes of the symbol `__tvm_dev_mblob`, which both then borrow.
// `graph_json->data` is NULL if it holds no model. Other executors and device code are refused.
packrt_status packrt_tvm_blob_open(const void *blob, size_t size, packrt_bytes *graph_json,
                                   packrt_params *params, packrt_error *error);

PACKRT_END

// For kernels that are linked into the program:
//
//   PACKRT_DECLARE_TVM_KERNEL(fused_add);
//   static const packrt_function kernels[] = {PACKRT_TVM_KERNEL(fused_add)};
#ifdef __cplusplus
#define PACKRT_EXTERN_C extern "C"
#else
#define PACKRT_EXTERN_C extern
#endif
#define PACKRT_DECLARE_TVM_KERNEL(name) \
  PACKRT_EXTERN_C int32_t name(void *, int32_t *, int32_t, void *, int32_t *, void *)
#define PACKRT_TVM_KERNEL(name) \
  {#name, NULL, NULL, NULL, &packrt_tvm_convention, (void (*)(void))(name)}
#define PACKRT_DECLARE_TVM_FFI_KERNEL(name) \
  PACKRT_EXTERN_C int32_t __tvm_ffi_##name(void *, void *, int32_t, void *)
#define PACKRT_TVM_FFI_KERNEL(name) \
  {#name, NULL, NULL, NULL, &packrt_tvm_ffi_convention, (void (*)(void))(__tvm_ffi_##name)}

#endif
