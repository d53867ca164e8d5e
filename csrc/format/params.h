// The pieces of the params format that its readers, its writer and TVM's module blob share.
#ifndef PRT_PARAMS_H
#define PRT_PARAMS_H

#include "packrt/params.h"

#define PRT_PARAMS_MAGIC UINT64_C(0xF7E58D4F05049CB7)
#define PRT_TENSOR_MAGIC UINT64_C(0xDD5E40F096B4A13F)

// What comes before a tensor's dimensions. Little-endian.
typedef struct prt_tensor_header {
  uint64_t magic;
  uint64_t reserved;
  uint32_t device_type;
  uint32_t device_id;
  uint32_t rank;
  packrt_dtype dtype;
} prt_tensor_header;

// Checks a tensor's rank, type, dimensions and byte count. `at` is where its header starts.
packrt_status prt_check_param(const packrt_param *param, size_t at, packrt_error *error);

// Checks the name count at `at` and the names, then a second count if `counted_again`, then the
// tensors. Leaves `params` at the first.
packrt_status prt_params_scan(packrt_params *params, size_t at, bool counted_again,
                              packrt_error *error);

#endif
