#include "json.h"

#include "../core/bytes.h"
#include "../core/error.h"

enum { MAX_NESTING = 64, MAX_DIGITS = 18 };

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

void prt_json_stop(prt_json *json, packrt_status status) {
  if (json->status != PACKRT_OK) return;
  if (json->at == json->end && status == PACKRT_MALFORMED) status = PACKRT_TRUNCATED;
  size_t offset = (size_t)(json->at - json->text);
  json->at = json->end;
  json->status = status;
  (void)PRT_FAIL_AT(json->error, status, offset,
                    "graph JSON%s: ", status == PACKRT_TRUNCATED ? " is truncated" : "");
}

#if PRT_MESSAGES
static void append_position(const prt_json *json) {
  size_t line = 1;
  size_t column = 1;
  for (const uint8_t *at = json->text; at < json->at; at++) {
    if (*at == '\n') {
      line++;
      column = 1;
    } else if ((*at & 0xC0) != 0x80) {
      column++;
    }
  }
  PACKRT_NOTE(json->error, " at line %zu, column %zu (byte %zu)", line, column,
              (size_t)(json->at - json->text));
}

void prt_json_fail(prt_json *json, packrt_status status, const char *what, const char *detail) {
  if (json->status != PACKRT_OK) return;
  const prt_json fault = *json;
  prt_json_stop(json, status);
  PACKRT_NOTE(json->error, "%s", what);
  if (detail) PACKRT_NOTE(json->error, " '%s'", detail);
  append_position(&fault);
}
#endif

static uint8_t current(const prt_json *json) { return json->at < json->end ? *json->at : 0; }

// Skips `text` if it comes next, with no white space before it.
static bool skip_text(prt_json *json, const char *text) {
  const uint8_t *at = json->at;
  for (; *text; text++, at++) {
    if (at == json->end || *at != (uint8_t)*text) return false;
  }
  json->at = at;
  return true;
}

void prt_json_start(prt_json *json, const uint8_t *text, size_t size, packrt_error *error) {
  if (size && text[size - 1] == '\0') size--;
  *json = (prt_json){text, text, text + size, error, PACKRT_OK};
  skip_text(json, "\xEF\xBB\xBF");
}

static inline uint8_t peek(prt_json *json) {
  const uint8_t *at = json->at;
  while (at < json->end && *at <= ' ') {
    if (*at != ' ' && *at != '\n' && *at != '\r' && *at != '\t') break;
    at++;
    // Most of TVM's JSON is indentation by two. Fixed steps let the CPU run ahead of the loads.
    while (PRT_WIDE_STEPS && json->end - at >= 2 && memcmp(at, "  ", 2) == 0) at += 2;
  }
  json->at = at;
  return at < json->end ? *at : 0;
}

uint8_t prt_json_peek(prt_json *json) { return peek(json); }

static inline bool accept(prt_json *json, uint8_t byte) {
  if (peek(json) != byte) return false;
  json->at++;
  return true;
}

static void expect(prt_json *json, uint8_t byte) {
  if (accept(json, byte)) return;
  prt_json_fail(json, PACKRT_MALFORMED, "expected", ((char[]){(char)byte, 0}));
}

void prt_json_finish(prt_json *json) {
  prt_json_peek(json);
  if (json->at < json->end) prt_json_fail(json, PACKRT_MALFORMED, "text follows the graph", NULL);
}

// Moves to an item of a list ('[') or an object ('{'). Each closer is two past its opener in ASCII.
static inline bool advance(prt_json *json, bool first, uint8_t opener) {
  if (first) {
    expect(json, opener);
  } else if (accept(json, ',')) {
    return true;
  }
  if (accept(json, opener + 2)) return false;
  if (!first) {
    prt_json_fail(json, PACKRT_MALFORMED,
                  opener == '[' ? "expected ',' or ']'" : "expected ',' or '}'", NULL);
  }
  return json->status == PACKRT_OK;
}

bool prt_json_item(prt_json *json, uint32_t index) { return advance(json, index == 0, '['); }

static uint32_t read_hex4(prt_json *json) {
  uint32_t value = 0;
  for (int i = 0; i < 4; i++, json->at++) {
    uint32_t byte = current(json);
    uint32_t digit = byte - '0';
    uint32_t letter = (byte | 0x20) - 'a';
    if (digit > 9 && letter > 5) {
      prt_json_fail(json, PACKRT_MALFORMED, "expected a hexadecimal digit", NULL);
      return 0;
    }
    value = value << 4 | (digit <= 9 ? digit : letter + 10);
  }
  return value;
}

// The code point of the escape after a backslash. A lone surrogate stays as it is.
static uint32_t read_escape(prt_json *json) {
  static const char pairs[] = "\"\"\\\\//b\bf\fn\nr\rt\t";
  uint8_t byte = current(json);
  for (const char *pair = pairs; *pair; pair += 2) {
    if (byte == (uint8_t)*pair) {
      json->at++;
      return (uint8_t)pair[1];
    }
  }
  if (byte != 'u') {
    prt_json_fail(json, PACKRT_MALFORMED, "unknown escape in a string", NULL);
    return 0;
  }
  json->at++;
  uint32_t point = read_hex4(json);
  const uint8_t *after = json->at;
  if ((point >> 10) != 0x36 || !skip_text(json, "\\u")) return point;
  uint32_t low = read_hex4(json);
  if ((low >> 10) == 0x37) return 0x10000 + ((point - 0xD800) << 10) + (low - 0xDC00);
  if (json->status == PACKRT_OK) json->at = after;
  return point;
}

#if PRT_WIDE_STEPS
// Copies towards the next quote, backslash or control character, and returns the new length.
static size_t copy_words(prt_json *json, char *out, size_t capacity, size_t length) {
  const uint8_t *at = json->at;
  const uint8_t *end = json->end;
  while (end - at >= 8 && (length + 8 <= capacity || length >= capacity)) {
    uint64_t word = prt_load64(at);
    uint64_t special = ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
                       ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1)) | (word - EACH_BYTE(' '));
    special &= ~word & EACH_BYTE(0x80);
    size_t plain = special ? (size_t)__builtin_ctzll(special) / 8 : 8;
    if (length < capacity) {
      uint64_t kept = prt_le64(special ? word & ((UINT64_C(1) << 8 * plain) - 1) : word);
      memcpy(out + length, &kept, sizeof kept);
    }
    if (special) {
      json->at = at + plain;
      return length + plain;
    }
    at += 8;
    length += 8;
  }
  json->at = at;
  return length;
}
#endif

size_t prt_json_string(prt_json *json, char *out, size_t capacity) {
  size_t length = 0;
  expect(json, '"');
  for (;;) {
#if PRT_WIDE_STEPS
    length = copy_words(json, out, capacity, length);
#endif
    uint32_t point = current(json);
    if (point < ' ') {
      prt_json_fail(json, PACKRT_MALFORMED, "a string is not closed", NULL);
      break;
    }
    json->at++;
    if (point == '"') break;
    uint32_t extra = 0;  // bytes of UTF-8 after the first
    if (point == '\\') {
      point = read_escape(json);
      // NUL takes its two-byte form, so that a name cannot end early.
      if (point == 0 || point >= 0x80) extra = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    }
    uint32_t byte = extra ? 0xFF80U >> extra | point >> 6 * extra : point;
    for (;; byte = 0x80 | (point >> 6 * --extra & 0x3F)) {
      if (length < capacity) out[length] = (char)byte;
      length++;
      if (!extra) break;
    }
  }
  if (capacity) out[length < capacity ? length : capacity - 1] = '\0';
  return length;
}

static bool is_digit(uint8_t byte) { return byte >= '0' && byte <= '9'; }

size_t prt_json_integer(prt_json *json, size_t most_negative, size_t most) {
  bool quoted = accept(json, '"');
  const uint8_t *start = json->at;
  bool negative = skip_text(json, "-");
  size_t value = 0;
  size_t count = 0;
  if (PRT_WIDE_STEPS) {
    const uint8_t *at = json->at;
    for (; at < json->end && is_digit(*at) && count < MAX_DIGITS; at++, count++)
      value = value * 10 + (size_t)(*at - '0');
    json->at = at;
  }
  uint8_t next;
  // In a string, JSON allows any digit to be escaped.
  while (next = current(json), count < MAX_DIGITS && (is_digit(next) || (quoted && next == '\\'))) {
    json->at++;
    uint32_t digit = (next == '\\' ? read_escape(json) : next) - (uint32_t)'0';
    if (digit > 9) {
      count = 0;
      break;
    }
    value = value < SIZE_MAX / 10 ? value * 10 + digit : SIZE_MAX;
    count++;
  }
  if (!count || next == '.' || (next | 0x20) == 'e') {
    prt_json_fail(json, PACKRT_MALFORMED, "expected an integer", NULL);
  } else if (value > (negative ? most_negative : most) || is_digit(next)) {
    json->at = start;
    negative = negative && value;
    prt_json_fail(json, negative ? PACKRT_MALFORMED : PACKRT_TOO_LARGE,
                  negative ? "a negative number is not valid" : "a number is too large", NULL);
  }
  if (quoted) expect(json, '"');
  if (json->status != PACKRT_OK) return 0;
  return negative ? 0 - value : value;
}

static void skip_digits(prt_json *json) {
  if (!is_digit(current(json))) prt_json_fail(json, PACKRT_MALFORMED, "expected a value", NULL);
  while (is_digit(current(json))) json->at++;
}

static void skip_scalar(prt_json *json) {
  // Python's json module writes the last two.
  static const char words[] = "true\0false\0null\0NaN\0Infinity";
  skip_text(json, "-");
  for (const char *word = words; word < words + sizeof words; word += strlen(word) + 1) {
    if (skip_text(json, word)) return;
  }
  skip_digits(json);
  if (skip_text(json, ".")) skip_digits(json);
  if ((current(json) | 0x20) != 'e') return;
  json->at++;
  if (!skip_text(json, "+")) skip_text(json, "-");
  skip_digits(json);
}

static void skip_value(prt_json *json) {
  uint8_t openers[MAX_NESTING];
  size_t depth = 0;
  do {
    if (depth && openers[depth - 1] == '{') {
      prt_json_string(json, NULL, 0);
      expect(json, ':');
    }
    bool opens = false;
    uint8_t first = peek(json);
    if (first == '"') {
      prt_json_string(json, NULL, 0);
    } else if (first != '[' && first != '{') {
      skip_scalar(json);
    } else if (depth == MAX_NESTING) {
      prt_json_fail(json, PACKRT_TOO_LARGE, "a value is nested more than 64 deep", NULL);
    } else {
      openers[depth++] = first;
      opens = true;
    }
    for (; depth && !advance(json, opens, openers[depth - 1]); depth--) opens = false;
  } while (depth);
}

const char *prt_json_key(const prt_json_keys *known, int index) {
#if PRT_WIDE_STEPS
  return known[index];
#else
  while (index) index -= *known++ == '\0';
  return known;
#endif
}

static bool is_key(const char *key, const char *known) {
  return (PRT_WIDE_STEPS ? memcmp(key, known, PRT_JSON_KEY_BYTES) : strcmp(key, known)) == 0;
}

int prt_json_member(prt_json *json, const prt_json_keys *known, uint32_t *seen) {
  for (bool first = !*seen; advance(json, first, '{'); first = false) {
    // Twice as long as any known key, so that cutting and terminating it leave the first half
    // alone.
    char key[2 * PRT_JSON_KEY_BYTES];
    if (PRT_WIDE_STEPS) memset(key, 0, sizeof key);
    prt_json_string(json, key, sizeof key);
    int index = PRT_JSON_KEY_COUNT - 1;
    while (index >= 0 && !is_key(key, prt_json_key(known, index))) index--;
    if (index >= 0) {
      if (*seen >> index & 1) prt_json_fail(json, PACKRT_MALFORMED, "repeated key", key);
      *seen |= 1U << index;
    }
    expect(json, ':');
    if (index >= 0) return index;
    skip_value(json);
  }
  return -1;
}
