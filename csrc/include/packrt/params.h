// TVM's params blob: read in place, read through a function, or written through one.
#ifndef PACKRT_PARAMS_H
#define PACKRT_PARAMS_H

#include "packrt/status.h"
#include "packrt/tensor.h"

PACKRT_BEGIN

// Storage that is not memory-mapped. `read` fills all of `buffer`, or returns false.
typedef struct packrt_source {
  bool (*read)(void *context, size_t offset, void *buffer, size_t size);
  void *context;
} packrt_source;

// `write` takes all of `data`, or returns false.
typedef struct packrt_sink {
  bool (*write)(void *context, const void *data, size_t size);
  void *context;
} packrt_sink;

// A checked blob, and a position in it. Copy the struct to read it again.
typedef struct packrt_params {
  const uint8_t *data;
  size_t size;
  size_t count;
  uint64_t reserved;
  size_t end;  // of the last tensor; TVM ignores what follows
  // The rest is private.
  packrt_source source;
  size_t index;
  size_t name_at;
  size_t tensor_at;
} packrt_params;

typedef struct packrt_param {
  const char *name;  // not terminated
  size_t name_bytes;
  packrt_dtype dtype;  // as stored: the meaning of codes 6 and 7 depends on TVM's version
  int32_t rank;
  int64_t shape[PACKRT_MAX_RANK];
  const void *data;  // little-endian, and at any alignment
  size_t bytes;
  uint64_t reserved;
  packrt_device device;
  size_t name_offset;  // in the blob
  size_t data_offset;
} packrt_param;

// Checks the whole blob, which is borrowed and never written.
packrt_status packrt_params_open(packrt_params *params, const void *data, size_t size,
                                 packrt_error *error);

// Gives the tensors in file order, then false. After a failed open, it gives those before the
// fault.
bool packrt_params_next(packrt_params *params, packrt_param *param);

// Checks the `size` bytes of a blob through `source`, reading headers only and keeping none.
// packrt_params_next then leaves `name` and `data` NULL, and stops early if a read fails.
packrt_status packrt_params_open_source(packrt_params *params, packrt_source source, size_t size,
                                        packrt_error *error);

// Copies a tensor's name, with a terminator, from either kind of blob.
packrt_status packrt_params_read_name(const packrt_params *params, const packrt_param *param,
                                      char *name, size_t capacity, packrt_error *error);

// Copies `size` bytes of a tensor's data, starting `offset` bytes into it.
packrt_status packrt_params_read_data(const packrt_params *params, const packrt_param *param,
                                      size_t offset, void *buffer, size_t size,
                                      packrt_error *error);

// Writes a blob. Names must differ, and a zeroed device means the CPU. Nothing is written unless
// every tensor is valid.
packrt_status packrt_params_write(packrt_sink sink, const packrt_param *tensors, size_t count,
                                  packrt_error *error);

// The same in steps, for data that is produced on the way: the names, then for each tensor its
// header, followed by `bytes` of data that the caller gives to the sink.
packrt_status packrt_params_write_names(packrt_sink sink, const packrt_param *tensors, size_t count,
                                        uint64_t reserved, packrt_error *error);
packrt_status packrt_params_write_header(packrt_sink sink, const packrt_param *tensor,
                                         packrt_error *error);

PACKRT_END

#endif
