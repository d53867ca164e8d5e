#include "slide.h"

#include "../core/bytes.h"
#include "../core/call.h"

typedef uint32_t __attribute__((may_alias)) word;

// Moves the last words before `end`, in chunks, and returns where those start.
#ifdef __thumb2__
static word *move_chunks(word *end, size_t count, size_t distance) {
  enum { CHUNK = 16 };
  if (count < CHUNK) return end;
  word *to = end + distance;
  const word *stop = end - count / CHUNK * CHUNK;
  __asm__ volatile(
      "1: ldmdb %[from]!, {r3-r6, r8, r10, r12, lr}\n stmdb %[to]!, {r3-r6, r8, r10, r12, lr}\n"
      "ldmdb %[from]!, {r3-r6, r8, r10, r12, lr}\n stmdb %[to]!, {r3-r6, r8, r10, r12, lr}\n"
      "cmp %[from], %[stop]\n bne 1b"
      : [from] "+&r"(end), [to] "+&r"(to)
      : [stop] "r"(stop)
      : "r3", "r4", "r5", "r6", "r8", "r10", "r12", "lr", "cc", "memory");
  return end;
}
#else
// Arm copies a struct with a few instructions. Elsewhere that is a call of memcpy.
#ifdef __arm__
enum { CHUNK = 8 };
#else
enum { CHUNK = 2 };
#endif

static word *move_chunks(word *end, size_t count, size_t distance) {
  typedef struct __attribute__((may_alias)) {
    uint32_t words[CHUNK];
  } chunk;
  if (distance < CHUNK || count < CHUNK) return end;
  chunk *to = (chunk *)(end + distance);
  const chunk *from = (const chunk *)end;
  end -= count / CHUNK * CHUNK;
  do {
    *--to = *--from;
  } while (from != (const chunk *)end);
  return end;
}
#endif

// From the end down. A small C library's memmove goes a byte at a time, ten times as slowly.
static void move_up(word *start, size_t count, size_t distance) {
  word *from = move_chunks(start + count, count, distance);
  while (from != start) {
    from--;
    from[distance] = *from;
  }
}

const void *prt_move_input(packrt_call *call, size_t lead) {
  const packrt_scratch *scratch = call->scratch;
  word *input = prt_data(call, 0);
  const size_t bytes = prt_align(packrt_tensor_bytes(prt_arg(call, 0)), scratch->alignment);
  size_t both = prt_align(packrt_tensor_bytes(prt_arg(call, call->count - 1)), scratch->alignment);
  if (both < bytes) both = bytes;
  // Start-up has checked a plan's room. Any other caller gets no writes beyond its tensors.
  const size_t room = both - bytes + scratch->size;
  if ((uintptr_t)scratch->base - (uintptr_t)input != both || lead > room) return input;
  if (lead + bytes > both) packrt_scratch_alloc(call, lead + bytes - both);
  move_up(input, bytes / sizeof *input, lead / sizeof *input);
  return (uint8_t *)input + lead;
}
