#include "bytes.h"
#include "call.h"
#include "error.h"

void *packrt_scratch_alloc(packrt_call *call, size_t bytes) {
  packrt_scratch *scratch = call->scratch;
  size_t start = prt_align(scratch->used, scratch->alignment);
  // An empty block still needs an address of its own.
  size_t end = prt_add(start, bytes ? bytes : 1);
  void *block = NULL;
  if (end <= scratch->size) {
    block = scratch->base + start;
  } else if (scratch->heap && end != SIZE_MAX) {
    block = scratch->heap->alloc(scratch->heap, end - start, scratch->alignment);
  }
  if (!block) {
    size_t left = start < scratch->size ? scratch->size - start : 0;
    (void)PRT_FAIL_SIZES(call->error, PACKRT_NO_MEMORY, bytes, left,
                         "%zu bytes of scratch were requested, but %zu are left", bytes, left);
    call->reported = true;
    return NULL;
  }
  if (scratch->depth < PRT_SCRATCH_MARKS) {
    scratch->marks[scratch->depth].block = block;
    scratch->marks[scratch->depth++].used_before = scratch->used;
  } else {
    scratch->unmarked++;
  }
  scratch->used = end;
  if (end > scratch->peak) scratch->peak = end;
  return block;
}

void *packrt_keep(const packrt_call *call, size_t bytes) {
  return call->keeper && bytes ? call->keeper->keep(call->keeper, bytes) : NULL;
}

// Blocks may be freed in any order; space returns once all later ones are free too.
void packrt_scratch_free(packrt_call *call, void *block) {
  if (!block) return;
  packrt_scratch *scratch = call->scratch;
  bool planned = (uintptr_t)block - (uintptr_t)scratch->base < scratch->size;
  if (!planned && scratch->heap) scratch->heap->release(scratch->heap, block);
  size_t mark = scratch->depth;
  while (mark && scratch->marks[mark - 1].block != block) mark--;
  if (mark) {
    scratch->marks[mark - 1].block = NULL;
  } else if (scratch->unmarked) {
    scratch->unmarked--;
  }
  while (!scratch->unmarked && scratch->depth && !scratch->marks[scratch->depth - 1].block) {
    scratch->used = scratch->marks[--scratch->depth].used_before;
  }
}
