// The version, and what every other header needs.
#ifndef PACKRT_BASE_H
#define PACKRT_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PACKRT_VERSION "0.1.0"

#ifdef __GNUC__
#define PACKRT_EXPORTS_BEGIN _Pragma("GCC visibility push(default)")
#define PACKRT_EXPORTS_END _Pragma("GCC visibility pop")
#else
#define PACKRT_EXPORTS_BEGIN
#define PACKRT_EXPORTS_END
#endif

#if defined(__MINGW32__) && !defined(__clang__)
// There, `printf` means Microsoft's old one, which has no %zu.
#define PACKRT_PRINTF(text, first) __attribute__((format(gnu_printf, text, first)))
#elif defined(__GNUC__)
#define PACKRT_PRINTF(text, first) __attribute__((format(printf, text, first)))
#else
#define PACKRT_PRINTF(text, first)
#endif

#ifdef __cplusplus
#define PACKRT_BEGIN \
  extern "C" {       \
  PACKRT_EXPORTS_BEGIN
#define PACKRT_END   \
  PACKRT_EXPORTS_END \
  }
#else
#define PACKRT_BEGIN PACKRT_EXPORTS_BEGIN
#define PACKRT_END PACKRT_EXPORTS_END
#endif

#define PACKRT_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#endif
