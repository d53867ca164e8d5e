#ifndef PRT_LIBRARY_H
#define PRT_LIBRARY_H

#include "packrt/host.h"

// Opens the library whose bytes these are. `path`, if not NULL, saves copying them where it can.
// This, packrt_library_find and packrt_library_close are in os/.
packrt_status prt_library_open(packrt_library **library, const void *data, size_t size,
                               const char *path, packrt_error *error);

#endif
