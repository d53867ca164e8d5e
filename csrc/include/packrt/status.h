// Errors are values: a status code, and detail in a struct of the caller's.
#ifndef PACKRT_STATUS_H
#define PACKRT_STATUS_H

#include "packrt/base.h"

PACKRT_BEGIN

typedef enum packrt_status {
  PACKRT_OK = 0,
  PACKRT_WRONG_FILE = 1,     // not the kind of file that was asked for
  PACKRT_TRUNCATED = 2,      // the data ends too early
  PACKRT_MALFORMED = 3,      // the data breaks its format's rules
  PACKRT_UNSUPPORTED = 4,    // valid, but not something that this runtime or device does
  PACKRT_TOO_LARGE = 5,      // past a documented limit
  PACKRT_NO_MEMORY = 6,      // `expected` bytes are needed, and `found` were given
  PACKRT_NOT_FOUND = 7,      // no such name or index
  PACKRT_MISMATCH = 8,       // wrong type, shape, size or alignment
  PACKRT_NOT_READY = 9,      // start-up failed, or an input was never set
  PACKRT_CALL_FAILED = 10,   // a kernel or driver reported a failure
  PACKRT_SYSTEM_ERROR = 11,  // the operating system, a sink or a source refused
} packrt_status;

// Meaningful only after a failure. Every function also accepts NULL in its place.
//
//   char text[256];
//   packrt_error error = packrt_error_init(text, sizeof text);
typedef struct packrt_error {
  char *message;  // the caller's buffer, or NULL; text that does not fit ends in "..."
  size_t capacity;
  packrt_status status;
  int32_t node;    // index in the plan, or -1
  int32_t tensor;  // index in the plan or the params blob, or -1
  size_t offset;   // of the fault, in the data being read
  size_t expected;
  size_t found;
} packrt_error;

packrt_error packrt_error_init(char *buffer, size_t capacity);

// A short constant name, such as "truncated".
const char *packrt_status_name(packrt_status status);

// Clears the detail, records `status` and returns it.
packrt_status packrt_error_set(packrt_error *error, packrt_status status);

// Adds to the message. Knows %s, %.*s, %d, %u and %x, with z or ll. Control characters in strings
// are escaped.
void packrt_error_append(packrt_error *error, const char *format, ...) PACKRT_PRINTF(2, 3);

PACKRT_END

// `return PACKRT_FAIL(error, status, format, ...)` reports a failure. With PACKRT_NO_MESSAGES
// defined, the text is left out of the program.
#ifdef PACKRT_NO_MESSAGES
#define PACKRT_NOTE(...) (0 ? packrt_error_append(__VA_ARGS__) : (void)0)
#define PACKRT_FAIL(error, status, ...) \
  (PACKRT_NOTE(error, __VA_ARGS__), packrt_error_set(error, status))
#else
#define PACKRT_NOTE(...) packrt_error_append(__VA_ARGS__)
#define PACKRT_FAIL(error, status, ...) \
  (packrt_error_set(error, status), PACKRT_NOTE(error, __VA_ARGS__), status)
#endif

// Returns from the enclosing function unless `expression` gives PACKRT_OK.
#define PACKRT_TRY(expression)                          \
  do {                                                  \
    packrt_status packrt_tried = (expression);          \
    if (packrt_tried != PACKRT_OK) return packrt_tried; \
  } while (0)

#endif
