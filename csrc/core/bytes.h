// Byte order, and size arithmetic that saturates at SIZE_MAX instead of wrapping.
#ifndef PRT_BYTES_H
#define PRT_BYTES_H

#include "memory.h"
#include "packrt/base.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define PRT_BIG_ENDIAN 1
#define prt_le16(value) __builtin_bswap16(value)
#define prt_le32(value) __builtin_bswap32(value)
#define prt_le64(value) __builtin_bswap64(value)
#else
#define PRT_BIG_ENDIAN 0
#define prt_le16(value) ((uint16_t)(value))
#define prt_le32(value) ((uint32_t)(value))
#define prt_le64(value) ((uint64_t)(value))
#endif

#define PRT_NONE UINT32_MAX

static inline uint32_t prt_load32(const void *at) {
  uint32_t value;
  memcpy(&value, at, sizeof value);
  return prt_le32(value);
}

static inline uint64_t prt_load64(const void *at) {
  uint64_t value;
  memcpy(&value, at, sizeof value);
  return prt_le64(value);
}

static inline size_t prt_size(uint64_t value) {
  return value == (size_t)value ? (size_t)value : SIZE_MAX;
}

static inline size_t prt_add(size_t a, size_t b) { return a + b < a ? SIZE_MAX : a + b; }

static inline size_t prt_multiply(size_t a, size_t b) {
  size_t product;
  return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

static inline size_t prt_align(size_t size, size_t alignment) {
  return prt_add(size, (0 - size) & (alignment - 1));
}

static inline uint8_t *prt_align_pointer(void *pointer, size_t alignment) {
  return (uint8_t *)pointer + ((0 - (uintptr_t)pointer) & (alignment - 1));
}

static inline bool prt_is_aligned(const void *pointer, size_t alignment) {
  return ((uintptr_t)pointer & (alignment - 1)) == 0;
}

// Whether `size` units from `offset` lie within `limit`.
static inline bool prt_within(size_t offset, size_t size, size_t limit) {
  return offset <= limit && size <= limit - offset;
}

// Cuts arrays from one block. With no base it only adds up, so one routine both sizes and assigns.
typedef struct prt_carver {
  uint8_t *base;
  size_t used;
} prt_carver;

// Every array starts at a multiple of 8.
void *prt_carve(prt_carver *carver, size_t count, size_t item_bytes);

// Reverses the bytes of each `width`-byte element.
void prt_swap_bytes(void *data, size_t size, size_t width);

#endif
