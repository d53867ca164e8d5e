#include "library.h"

#include "file.h"

packrt_status packrt_library_open_bytes(packrt_library **library, const void *data, size_t size,
                                        packrt_error *error) {
  return prt_library_open(library, data, size, NULL, error);
}

packrt_status packrt_library_open(packrt_library **library, const char *path, packrt_error *error) {
  *library = NULL;
  prt_file file;
  PACKRT_TRY(prt_file_open(&file, path, error));
  packrt_status status = prt_library_open(library, file.data, file.size, path, error);
  prt_file_close(&file);
  return status;
}
