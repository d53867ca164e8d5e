// Scratch beyond the plan. Kernels ask in the same order on every run, so the nth live block is
// kept, and grows to the largest request that it has met.
#include <stdlib.h>

#include "os/os.h"
#include "packrt/host.h"

typedef struct heap_block {
  void *data;
  size_t bytes;
  size_t alignment;
  bool taken;
} heap_block;

typedef struct growing_heap {
  packrt_heap api;
  heap_block *blocks;
  size_t count;
  void *kept;  // a list: each block starts with a pointer to the one before
  size_t kept_bytes;
} growing_heap;

static void *take(packrt_heap *api, size_t bytes, size_t alignment) {
  growing_heap *heap = (growing_heap *)api;
  size_t index = 0;
  while (index < heap->count && heap->blocks[index].taken) index++;
  if (index == heap->count) {
    heap_block *more = realloc(heap->blocks, (index + 1) * sizeof *more);
    if (!more) return NULL;
    heap->blocks = more;
    heap->blocks[heap->count++] = (heap_block){0};
  }
  heap_block *block = &heap->blocks[index];
  if (block->bytes < bytes || block->alignment < alignment) {
    prt_os_free(block->data);
    *block = (heap_block){0};
    void *data = bytes > SIZE_MAX / 2 ? NULL : prt_os_allocate(bytes, alignment);
    if (!data) return NULL;
    *block = (heap_block){data, bytes, alignment, false};
  }
  block->taken = true;
  return block->data;
}

static void release(packrt_heap *api, void *data) {
  growing_heap *heap = (growing_heap *)api;
  for (size_t i = 0; i < heap->count; i++) {
    if (!data || heap->blocks[i].data == data) heap->blocks[i].taken = false;
  }
}

static void *keep(packrt_heap *api, size_t bytes) {
  enum { ALIGNMENT = 64 };
  growing_heap *heap = (growing_heap *)api;
  void *block;
  if (!bytes) {
    for (heap->kept_bytes = 0; heap->kept; prt_os_free(block)) {
      block = heap->kept;
      heap->kept = *(void **)block;
    }
    return NULL;
  }
  block = bytes > SIZE_MAX / 2 ? NULL : prt_os_allocate(ALIGNMENT + bytes, ALIGNMENT);
  if (!block) return NULL;
  *(void **)block = heap->kept;
  heap->kept = block;
  heap->kept_bytes += bytes;
  return (uint8_t *)block + ALIGNMENT;
}

packrt_heap *packrt_heap_new(void) {
  growing_heap *heap = calloc(1, sizeof *heap);
  if (!heap) return NULL;
  heap->api = (packrt_heap){take, release, keep};
  return &heap->api;
}

size_t packrt_heap_bytes(const packrt_heap *api) {
  const growing_heap *heap = (const growing_heap *)api;
  size_t total = heap ? heap->kept_bytes : 0;
  for (size_t i = 0; heap && i < heap->count; i++) total += heap->blocks[i].bytes;
  return total;
}

void packrt_heap_free(packrt_heap *api) {
  growing_heap *heap = (growing_heap *)api;
  if (!heap) return;
  for (size_t i = 0; i < heap->count; i++) prt_os_free(heap->blocks[i].data);
  keep(api, 0);
  free(heap->blocks);
  free(heap);
}
