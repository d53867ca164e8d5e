#include "json.h"

#include "../core/bytes.h"
#include "../core/error.h"

enum { MAX_NESTING = 64 };

// 64-bit machines read eight bytes at a time where they can.
#define WIDE_STEPS (SIZE_MAX > UINT32_MAX)
#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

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

void prt_json_report(prt_json *json, packrt_status status, const char *what, const char *detail) {
  if (json->status != PACKRT_OK) return;
  bool cut = json->at == json->end && status == PACKRT_MALFORMED;
  json->status = cut ? PACKRT_TRUNCATED : status;
  (void)PACKRT_FAIL(json->error, json->status, "graph JSON%s: %s", cut ? " is truncated" : "",
                    what);
  if (PRT_MESSAGES) {
    if (detail) PACKRT_NOTE(json->error, " '%s'", detail);
    append_position(json);
  }
  PRT_SET(json->error, offset, (size_t)(json->at - json->text));
  json->at = json->end;
}

void prt_json_start(prt_json *json, const uint8_t *text, size_t size, packrt_error *error) {
  if (size && text[size - 1] == '\0') size--;
  *json = (prt_json){text, text, text + size, error, PACKRT_OK};
  if (size >= 3 && text[0] == 0xEF && text[1] == 0xBB && text[2] == 0xBF) json->at += 3;
}

static inline uint8_t peek(prt_json *json) {
  const uint8_t *at = json->at;
  while (at < json->end && *at <= ' ') {
    if (*at != ' ' && *at != '\n' && *at != '\r' && *at != '\t') break;
    at++;
    // Most of TVM's JSON is indentation by two. Fixed steps let the CPU run ahead of the loads.
    while (WIDE_STEPS && json->end - at >= 2 && memcmp(at, "  ", 2) == 0) at += 2;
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

// Each closing bracket is two past its opener in ASCII.
bool prt_json_open(prt_json *json, uint8_t opener) {
  expect(json, opener);
  return json->status == PACKRT_OK && !accept(json, opener + 2);
}

bool prt_json_next(prt_json *json, uint8_t opener) {
  if (accept(json, ',')) return true;
  if (!accept(json, opener + 2)) {
    prt_json_fail(json, PACKRT_MALFORMED,
                  opener == '[' ? "expected ',' or ']'" : "expected ',' or '}'", NULL);
  }
  return false;
}

static uint8_t current(const prt_json *json) { return json->at < json->end ? *json->at : 0; }

static uint32_t read_hex4(prt_json *json) {
  uint32_t value = 0;
  for (int i = 0; i < 4; i++, json->at++) {
    uint32_t digit = current(json) - (uint32_t)'0';
    uint32_t letter = (current(json) | 0x20U) - 'a';
    if (digit > 9 && letter > 5) {
      prt_json_fail(json, PACKRT_MALFORMED, "expected a hexadecimal digit", NULL);
      break;
    }
    value = value << 4 | (digit <= 9 ? digit : letter + 10);
  }
  return value;
}

// The code point of the escape after a backslash. A lone surrogate stays as it is.
static uint32_t read_escape(prt_json *json) {
  static const char pairs[] = "\"\"\\\\//b\bf\fn\nr\rt\t";
  for (const char *pair = pairs; *pair; pair += 2) {
    if (current(json) == (uint8_t)*pair) {
      json->at++;
      return (uint8_t)pair[1];
    }
  }
  if (current(json) != 'u') {
    prt_json_fail(json, PACKRT_MALFORMED, "unknown escape in a string", NULL);
    return 0;
  }
  json->at++;
  uint32_t point = read_hex4(json);
  const uint8_t *after = json->at;
  if ((point >> 10) != 0x36 || json->end - after < 2 || after[0] != '\\' || after[1] != 'u') {
    return point;
  }
  json->at += 2;
  uint32_t low = read_hex4(json);
  if ((low >> 10) == 0x37) return 0x10000 + ((point & 0x3FF) << 10 | (low & 0x3FF));
  if (json->status == PACKRT_OK) json->at = after;
  return point;
}

// Copies up to the next quote, backslash or control character, and returns the new length.
static size_t copy_plain(prt_json *json, char *out, size_t capacity, size_t length) {
  const uint8_t *at = json->at;
  const uint8_t *end = json->end;
#if WIDE_STEPS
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
#endif
  for (; at < end && *at != '"' && *at != '\\' && *at >= ' '; at++, length++) {
    if (length < capacity) out[length] = (char)*at;
  }
  json->at = at;
  return length;
}

size_t prt_json_string(prt_json *json, char *out, size_t capacity) {
  size_t length = 0;
  expect(json, '"');
  for (;;) {
    length = copy_plain(json, out, capacity, length);
    uint8_t byte = current(json);
    if (byte < ' ') {
      prt_json_fail(json, PACKRT_MALFORMED, "a string is not closed", NULL);
      break;
    }
    json->at++;
    if (byte == '"') break;
    uint32_t point = read_escape(json);
    // NUL takes its two-byte form, so that a name cannot end early.
    int extra = (point >= 0x80 || point == 0) + (point >= 0x800) + (point >= 0x10000);
    uint32_t lead = extra ? 0xFF80U >> extra : 0;
    for (uint32_t mask = 0xFF; extra >= 0; extra--, length++, lead = 0x80, mask = 0x3F) {
      if (length < capacity) out[length] = (char)(lead | ((point >> (6 * extra)) & mask));
    }
  }
  if (capacity) out[length < capacity ? length : capacity - 1] = '\0';
  return length;
}

int prt_json_key(prt_json *json, const prt_json_name *known, int count, uint32_t *seen) {
  // Twice as long as any known key, so that cutting and terminating it leave the first half alone.
  char key[2 * sizeof *known] = {0};
  prt_json_string(json, key, sizeof key);
  int index = count - 1;
  while (index >= 0 && memcmp(key, known[index], sizeof *known) != 0) index--;
  if (index >= 0) {
    if (*seen >> index & 1) prt_json_fail(json, PACKRT_MALFORMED, "repeated key", key);
    *seen |= 1U << index;
  }
  expect(json, ':');
  return index;
}

static bool is_digit(uint8_t byte) { return byte >= '0' && byte <= '9'; }

int64_t prt_json_integer(prt_json *json, int32_t least, int64_t most) {
  bool quoted = accept(json, '"');
  const uint8_t *start = json->at;
  const uint8_t *digits = start;
  bool negative = current(json) == '-';
  if (__builtin_expect(negative, 0)) digits = ++json->at;
  const uint8_t *at = digits;
  int64_t value = 0;
  for (; at < json->end && is_digit(*at) && at - digits < 18; at++)
    value = value * 10 + (*at - '0');
  json->at = at;
  size_t count = (size_t)(at - digits);
  // In a string, JSON allows any digit to be escaped.
  while (quoted && count < 18 && (current(json) == '\\' || is_digit(current(json)))) {
    uint8_t byte = *json->at++;
    uint32_t digit = (byte == '\\' ? read_escape(json) : byte) - (uint32_t)'0';
    count = digit <= 9 && json->status == PACKRT_OK ? count + 1 : 0;
    if (!count) break;
    value = value * 10 + digit;
  }
  if (negative) value = -value;
  if (!count || current(json) == '.' || (current(json) | 0x20) == 'e') {
    prt_json_fail(json, PACKRT_MALFORMED, "expected an integer", NULL);
  } else if (value < least || value > most || is_digit(current(json))) {
    json->at = start;
    prt_json_fail(json, value < 0 ? PACKRT_MALFORMED : PACKRT_TOO_LARGE,
                  value < 0 ? "a negative number is not valid" : "a number is too large", NULL);
  }
  if (quoted) expect(json, '"');
  return json->status == PACKRT_OK ? value : 0;
}

static bool skip_digits(prt_json *json) {
  const uint8_t *start = json->at;
  while (is_digit(current(json))) json->at++;
  return json->at != start;
}

static void skip_scalar(prt_json *json) {
  // Python's json module writes the last two.
  static const char words[] = "true\0false\0null\0NaN\0Infinity\0";
  json->at += current(json) == '-';
  for (const char *word = words; *word; word += strlen(word) + 1) {
    size_t length = strlen(word);
    if (current(json) == (uint8_t)*word && (size_t)(json->end - json->at) >= length &&
        memcmp(json->at, word, length) == 0) {
      json->at += length;
      return;
    }
  }
  bool valid = skip_digits(json);
  if (valid && current(json) == '.') {
    json->at++;
    valid = skip_digits(json);
  }
  if (valid && (current(json) | 0x20) == 'e') {
    json->at++;
    json->at += current(json) == '+' || current(json) == '-';
    valid = skip_digits(json);
  }
  if (!valid) prt_json_fail(json, PACKRT_MALFORMED, "expected a value", NULL);
}

void prt_json_skip(prt_json *json) {
  uint8_t openers[MAX_NESTING];
  size_t depth = 0;
  do {
    if (depth && openers[depth - 1] == '{') {
      prt_json_string(json, NULL, 0);
      expect(json, ':');
    }
    uint8_t first = prt_json_peek(json);
    if (first == '"') {
      prt_json_string(json, NULL, 0);
    } else if (first != '[' && first != '{') {
      skip_scalar(json);
    } else if (depth == MAX_NESTING) {
      prt_json_fail(json, PACKRT_TOO_LARGE, "a value is nested more than 64 deep", NULL);
    } else if (prt_json_open(json, first)) {
      openers[depth++] = first;
      continue;
    }
    while (depth && !prt_json_next(json, openers[depth - 1])) depth--;
  } while (depth);
}
