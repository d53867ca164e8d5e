// Memory between pages that fault when they are touched.
#ifndef TEST_GUARDED_H
#define TEST_GUARDED_H

#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
// <windows.h> would take names that the tests use.
#include <memoryapi.h>

static inline uint8_t *guarded_memory(size_t bytes, size_t guard) {
  uint8_t *start = VirtualAlloc(NULL, bytes + 2 * guard, MEM_RESERVE, PAGE_NOACCESS);
  return VirtualAlloc(start + guard, bytes, MEM_COMMIT, PAGE_READWRITE);
}
#else
#include <sys/mman.h>

static inline uint8_t *guarded_memory(size_t bytes, size_t guard) {
  uint8_t *start = mmap(NULL, bytes + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(start + guard, bytes, PROT_READ | PROT_WRITE);
  return start + guard;
}
#endif

#endif
