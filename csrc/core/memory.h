// <string.h>, which the runtime includes only through this file.
//
// An Arm C library's memcpy and memmove make unaligned accesses on any CPU that can, whatever the
// program is compiled with. So under -mno-unaligned-access both names stand for the runtime's own
// function, in bytes.c. GCC sends the calls that it makes up itself there too. They also
// do with Helium, which moves sixteen bytes at a time where a small library moves one.
#ifndef PRT_MEMORY_H
#define PRT_MEMORY_H

#include <stdbool.h>
#include <string.h>

#if defined(__ARM_FEATURE_MVE) && !defined(PACKRT_PORTABLE_LOOPS)
#define PRT_MOVES_VECTORS 1
#else
#define PRT_MOVES_VECTORS 0
#endif

#if PRT_MOVES_VECTORS || \
    (defined(__thumb2__) && !defined(__ARM_FEATURE_UNALIGNED) && !defined(__linux__))
#define PRT_HAS_OWN_MEMMOVE 1
#undef memcpy
#undef memmove
void *memcpy(void *, const void *, size_t) __asm__("prt_aligned_memmove");
void *memmove(void *, const void *, size_t) __asm__("prt_aligned_memmove");
#else
#define PRT_HAS_OWN_MEMMOVE 0
#endif

// A microcontroller compares a few short names at start-up, and newlib's strcmp takes 700 bytes.
static inline bool prt_same_text(const char *a, const char *b) {
#ifdef __linux__
  return strcmp(a, b) == 0;
#else
  for (; *a == *b; a++, b++) {
    if (!*a) return true;
  }
  return false;
#endif
}

#endif
