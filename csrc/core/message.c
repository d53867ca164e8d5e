// The text of errors, without stdio.
#include <stdarg.h>

#include "error.h"
#include "memory.h"

typedef struct writer {
  char *text;
  size_t length;
  size_t capacity;
} writer;

static void put(writer *out, char character) {
  if (out->length + 1 < out->capacity) {
    out->text[out->length++] = character;
  } else if (out->length >= 3) {
    memset(out->text + out->length - 3, '.', 3);
  }
}

static void put_number(writer *out, unsigned long long value, unsigned base) {
  char digits[20];
  size_t count = 0;
  do {
    digits[count++] = "0123456789abcdef"[value % base];
    value /= base;
  } while (value);
  while (count) put(out, digits[--count]);
}

// Names come from files, so they must not be able to steer a terminal.
static void put_escaped(writer *out, const char *text, size_t length) {
  for (size_t i = 0; i < length; i++) {
    unsigned char byte = (unsigned char)text[i];
    unsigned char next = i + 1 < length ? (unsigned char)text[i + 1] : 0;
    bool wide_control = byte == 0xC2 && next >= 0x80 && next < 0xA0;
    if (wide_control) byte = (unsigned char)text[++i];
    if (wide_control || byte < 0x20 || byte == 0x7F) {
      put(out, '\\');
      put(out, 'x');
      put_number(out, byte >> 4, 16);
      put_number(out, byte & 15, 16);
    } else {
      put(out, (char)byte);
    }
  }
}

static void put_integer(writer *out, char size, char kind, va_list *args) {
  if (kind == 'd') {
    long long value = size == 'l'   ? va_arg(*args, long long)
                      : size == 'z' ? va_arg(*args, ptrdiff_t)
                                    : va_arg(*args, int);
    if (value < 0) put(out, '-');
    put_number(out, value < 0 ? 0 - (unsigned long long)value : (unsigned long long)value, 10);
    return;
  }
  unsigned long long value = size == 'l'   ? va_arg(*args, unsigned long long)
                             : size == 'z' ? va_arg(*args, size_t)
                                           : va_arg(*args, unsigned);
  put_number(out, value, kind == 'x' ? 16 : 10);
}

void packrt_error_append(packrt_error *error, const char *format, ...) {
  if (!error || !error->message || !error->capacity) return;
  writer out = {error->message, strlen(error->message), error->capacity};
  va_list args;
  va_start(args, format);
  for (const char *at = format; *at; at++) {
    if (*at != '%') {
      put(&out, *at);
      continue;
    }
    char size = 0;
    for (at++; *at == 'l' || *at == 'z'; at++) size = *at;
    if (*at == 'd' || *at == 'u' || *at == 'x') {
      put_integer(&out, size, *at, &args);
    } else if (*at == 's') {
      const char *text = va_arg(args, const char *);
      if (text) put_escaped(&out, text, strlen(text));
    } else if (strncmp(at, ".*s", 3) == 0) {
      size_t length = (size_t)va_arg(args, int);
      put_escaped(&out, va_arg(args, const char *), length);
      at += 2;
    } else if (*at == '%') {
      put(&out, '%');
    } else {
      // The size of this argument is unknown, so none after it can be read.
      put(&out, '?');
      break;
    }
  }
  va_end(args);
  out.text[out.length] = '\0';
}
