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
