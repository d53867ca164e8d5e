#include "slide.h"

#include "../core/bytes.h"
#include "../core/call.h"

typedef uint32_t __attribute__((may_alias)) word;

// Arm copies a struct with a few instructions. Elsewhere that is a call of memcpy.
#ifdef __arm__
enum { AT_ONCE = 8 };
#else
enum { AT_ONCE = 2 };
#endif

// From the end down. A small C library's memmove goes a byte at a time, ten times as slowly.
static void move_up(word *start, size_t count, size_t distance) {
  typedef struct __attribute__((may_alias)) {
    uint32_t words[AT_ONCE];
  } chunk;
  word *from = start + count;
  for (size_t chunks = distance < AT_ONCE ? 0 : count / AT_ONCE; chunks; chunks--) {
    from -= AT_ONCE;
    *(chunk *)(from + distance) = *(const chunk *)from;
  }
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
