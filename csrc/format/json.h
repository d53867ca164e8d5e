// A pull reader for JSON. The first fault sticks: after it, reads give zero and every loop ends.
#ifndef PRT_JSON_H
#define PRT_JSON_H

#include "packrt/status.h"

// 64-bit machines spend code on speed, and read several bytes at a time where they can.
#define PRT_WIDE_STEPS (SIZE_MAX > UINT32_MAX)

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

// Loops over the items of a list, counting them in `index`.
#define PRT_JSON_EACH(json, index) for ((index) = 0; prt_json_item(json, index); (index)++)

// Moves to a list's item: past the '[' for item 0, and otherwise past a comma. False at the end.
bool prt_json_item(prt_json *json, uint32_t index);

// The keys that an object may have: padded for wide comparisons, or else packed.
enum { PRT_JSON_KEY_COUNT = 5, PRT_JSON_KEY_BYTES = 16 };
#if PRT_WIDE_STEPS
typedef char prt_json_keys[PRT_JSON_KEY_BYTES];
#define PRT_JSON_KEYS(a, b, c, d, e) {a, b, c, d, e}
#else
typedef char prt_json_keys;
#define PRT_JSON_KEYS(a, b, c, d, e) a "\0" b "\0" c "\0" d "\0" e
#endif

const char *prt_json_key(const prt_json_keys *known, int index);

// Moves to the value of an object's next known member, and returns the index of its key, or -1 at
// the end. `seen` starts as 0, and gets a bit for each key, so that a repeated one is a fault.
int prt_json_member(prt_json *json, const prt_json_keys *known, uint32_t *seen);

// Decodes a string into `out`, cut to `capacity` and terminated. Returns its whole length.
size_t prt_json_string(prt_json *json, char *out, size_t capacity);

// Reads an integer, bare or in quotes, that must lie between minus `most_negative` and `most`. A
// negative one wraps, and one that is near SIZE_MAX or past it counts as SIZE_MAX.
size_t prt_json_integer(prt_json *json, size_t most_negative, size_t most);

// Records a fault at the current position.
void prt_json_stop(prt_json *json, packrt_status status);

// The same with a message. `detail`, if not NULL, is quoted after `what`.
#ifdef PACKRT_NO_MESSAGES
#define prt_json_fail(json, status, what, detail) ((void)sizeof(what), prt_json_stop(json, status))
#else
void prt_json_fail(prt_json *json, packrt_status status, const char *what, const char *detail);
#endif

#endif
