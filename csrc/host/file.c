#include "file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "../core/bytes.h"
#include "../core/error.h"
#include "os/os.h"

// Below this, reading is quicker than mapping and faulting.
enum { MAP_FROM_BYTES = 32 * 1024 };

packrt_status prt_fail_system(packrt_error *error, const char *action, const char *subject) {
  int code = errno;
  (void)PACKRT_FAIL(error, PACKRT_SYSTEM_ERROR, "cannot %s '%s': %s", action, subject,
                    strerror(code));
  PRT_SET(error, found, (size_t)code);
  return PACKRT_SYSTEM_ERROR;
}

void *prt_allocate(size_t size, packrt_error *error) {
  void *block = size < SIZE_MAX / 2 ? calloc(1, size ? size : 1) : NULL;
  if (!block)
    (void)PRT_FAIL_SIZES(error, PACKRT_NO_MEMORY, size, 0, "cannot allocate %zu bytes", size);
  return block;
}

static packrt_status load(prt_file *file, int descriptor, const char *path, size_t map_from,
                          packrt_error *error) {
  bool is_regular;
  uint64_t bytes;
  if (!prt_os_measure(descriptor, &is_regular, &bytes)) return prt_fail_system(error, "read", path);
  if (!is_regular) return PACKRT_FAIL(error, PACKRT_WRONG_FILE, "'%s' is not a regular file", path);
  size_t size = prt_size(bytes);
  if (size >= map_from) {
    void *map = prt_os_map(descriptor, size);
    if (!map) return prt_fail_system(error, "map", path);
    *file = (prt_file){map, size, true};
    return PACKRT_OK;
  }
  file->data = prt_allocate(size, error);
  if (!file->data) return PACKRT_NO_MEMORY;
  while (file->size < size) {
    ptrdiff_t got = prt_os_read(descriptor, file->data + file->size, size - file->size);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return prt_fail_system(error, "read", path);
    if (got > 0) file->size += (size_t)got;
  }
  return PACKRT_OK;
}

static packrt_status open_path(prt_file *file, const char *path, size_t map_from,
                               packrt_error *error) {
  *file = (prt_file){0};
  int descriptor = prt_os_open(path);
  if (descriptor < 0) return prt_fail_system(error, "open", path);
  packrt_status status = load(file, descriptor, path, map_from, error);
  prt_os_close(descriptor);
  if (status != PACKRT_OK) prt_file_close(file);
  return status;
}

packrt_status prt_file_open(prt_file *file, const char *path, packrt_error *error) {
  return open_path(file, path, MAP_FROM_BYTES, error);
}

packrt_status prt_file_map(prt_file *file, const char *path, packrt_error *error) {
  return open_path(file, path, 1, error);
}

packrt_status prt_file_copy(prt_file *file, const void *data, size_t size, packrt_error *error) {
  *file = (prt_file){prt_allocate(size, error), size, false};
  if (!file->data) return PACKRT_NO_MEMORY;
  if (size) memcpy(file->data, data, size);
  return PACKRT_OK;
}

void prt_file_close(prt_file *file) {
  if (file->mapped) {
    prt_os_unmap(file->data, file->size);
  } else {
    free(file->data);
  }
  *file = (prt_file){0};
}
