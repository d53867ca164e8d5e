// A pull reader for JSON. The first fault sticks: after it, reads give zero and every loop ends.
#ifndef PRT_JSON_H
#define PRT_JSON_H

#include "packrt/status.h"

typedef struct prt_json {
  const uint8_t *text;
  const uint8_t *at;
  const uint8_t *end;
  packrt_error *error;
  packrt_status status;
} prt_json;

// Skips a byte order mark, and ignores one terminating NUL.
void prt_json_start(prt_json *json, const uint8_t *text, size_t size, packrt_error *error);

// Checks that only white space is left.
void prt_json_finish(prt_json *json);

// The next byte that is not white space, or 0.
uint8_t prt_json_peek(prt_json *json);

// Loops over the items of a list ('[') or the members of an object ('{').
#define PRT_JSON_EACH(json, opener) \
  for (bool more = prt_json_open(json, opener); more; more = prt_json_next(json, opener))
bool prt_json_open(prt_json *json, uint8_t opener);
bool prt_json_next(prt_json *json, uint8_t opener);

typedef char prt_json_name[16];

// Reads a member's key and colon. Returns its position in the array `known`, or -1. `seen` has a
// bit for each, so that a repeated key is a fault.
#define PRT_JSON_KEY(json, known, seen) prt_json_key(json, known, PACKRT_COUNT(known), seen)
int prt_json_key(prt_json *json, const prt_json_name *known, int count, uint32_t *seen);

// Decodes a string into `out`, cut to `capacity` and terminated. Returns its whole length.
size_t prt_json_string(prt_json *json, char *out, size_t capacity);

// Reads an integer, bare or in quotes, that must lie between `least` and `most`.
int64_t prt_json_integer(prt_json *json, int32_t least, int64_t most);

void prt_json_skip(prt_json *json);

// Records a fault at the current position. `detail`, if not NULL, is quoted after `what`.
void prt_json_report(prt_json *json, packrt_status status, const char *what, const char *detail);

#ifdef PACKRT_NO_MESSAGES
#define prt_json_fail(json, status, what, detail) \
  ((void)sizeof(what), prt_json_report(json, status, NULL, NULL))
#else
#define prt_json_fail prt_json_report
#endif

#endif
