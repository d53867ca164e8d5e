#include "bytes.h"

void *prt_carve(prt_carver *carver, size_t count, size_t item_bytes) {
  void *array = carver->base ? carver->base + carver->used : NULL;
  carver->used = prt_add(carver->used, prt_align(prt_multiply(count, item_bytes), 8));
  return array;
}

void prt_swap_bytes(void *data, size_t size, size_t width) {
  uint8_t *element = data;
  for (; width > 1 && size >= width; size -= width, element += width) {
    for (size_t low = 0, high = width - 1; low < high; low++, high--) {
      uint8_t byte = element[low];
      element[low] = element[high];
      element[high] = byte;
    }
  }
}

#if PRT_MOVES_VECTORS
__attribute__((used)) void *prt_aligned_memmove(void *destination, const void *source,
                                                size_t size) {
  enum { VECTOR = 16 };
  uint8_t *to = destination;
  const uint8_t *from = source;
  // Bytes that move up over themselves go from the end, until what is left fits one vector.
  while ((uintptr_t)to - (uintptr_t)from < size && size > VECTOR) {
    size -= VECTOR;
    __asm__ volatile("vldrb.8 q0, [%1]\n vstrb.8 q0, [%0]"
                     :
                     : "r"(to + size), "r"(from + size)
                     : "q0", "memory");
  }
  __asm__ volatile(
      "  wlstp.8 lr, %[size], 2f\n"
      "1:vldrb.8 q0, [%[from]], #16\n"
      "  vstrb.8 q0, [%[to]], #16\n"
      "  letp lr, 1b\n"
      "2:"
      : [to] "+&r"(to), [from] "+&r"(from)
      : [size] "r"(size)
      : "q0", "lr", "memory");
  return destination;
}
#elif PRT_HAS_OWN_MEMMOVE
// Volatile, or a compiler would turn the loops back into a call.
__attribute__((used)) void *prt_aligned_memmove(void *destination, const void *source,
                                                size_t size) {
  typedef uint32_t __attribute__((may_alias)) word;
  volatile uint8_t *to = destination;
  const uint8_t *from = source;
  if ((uintptr_t)destination - (uintptr_t)source < size) {
    while (size--) to[size] = from[size];
    return destination;
  }
  if (prt_is_aligned(destination, sizeof(word)) && prt_is_aligned(source, sizeof(word))) {
#pragma GCC unroll 4
    for (; size >= sizeof(word); size -= sizeof(word), to += sizeof(word), from += sizeof(word))
      *(volatile word *)to = *(const word *)from;
  }
  while (size--) *to++ = *from++;
  return destination;
}
#endif
