// Whole files in memory.
#ifndef PRT_FILE_H
#define PRT_FILE_H

#include "packrt/status.h"

typedef struct prt_file {
  uint8_t *data;  // read-only
  size_t size;
  bool mapped;
} prt_file;

packrt_status prt_file_open(prt_file *file, const char *path, packrt_error *error);
// Maps even a small file, so that its data starts on a page.
packrt_status prt_file_map(prt_file *file, const char *path, packrt_error *error);
packrt_status prt_file_copy(prt_file *file, const void *data, size_t size, packrt_error *error);
void prt_file_close(prt_file *file);

// Zeroed memory from the heap, or NULL with `error` filled in.
void *prt_allocate(size_t size, packrt_error *error);

// Reports errno.
packrt_status prt_fail_system(packrt_error *error, const char *action, const char *subject);

#endif
