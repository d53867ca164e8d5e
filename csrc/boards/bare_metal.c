#include "bare_metal.h"

#include <string.h>

enum { SEMIHOST_PRINT = 0x04, SEMIHOST_EXIT = 0x20, APPLICATION_EXIT = 0x20026 };
#define PAINT 0xC5A7E19Bu

// From sections.ld.
extern uint32_t prt_data_image[], prt_data_start[], prt_data_end[];
extern uint32_t prt_stack_limit[], prt_stack_top[];
extern void (*const prt_constructors_start[])(void), (*const prt_constructors_end[])(void);

int main(void);

static size_t distance(const volatile void *start, const void *end) {
  return (uintptr_t)end - (uintptr_t)start;
}

void prt_board_start(void) {
  memcpy(prt_data_start, prt_data_image, distance(prt_data_start, prt_data_end));
  memset(prt_data_end, 0, distance(prt_data_end, prt_stack_limit));
  uintptr_t in_use = prt_cpu_stack_pointer();
  for (volatile uint32_t *word = prt_stack_limit; (uintptr_t)word < in_use; word++) *word = PAINT;
  size_t count = distance(prt_constructors_start, prt_constructors_end) / sizeof(void (*)(void));
  for (size_t i = 0; i < count; i++) prt_constructors_start[i]();
  packrt_board_exit(main());
}

void prt_board_fault(uintptr_t old_stack_pointer) {
  if (old_stack_pointer < (uintptr_t)prt_stack_limit) prt_stack_limit[0] = 0;
  packrt_board_print("the CPU faulted\n");
  packrt_board_exit(PACKRT_BOARD_FAULT);
}

size_t packrt_board_stack_bytes(void) {
  const volatile uint32_t *word = prt_stack_limit;
  while (*word == PAINT) word++;
  return distance(word, prt_stack_top);
}

void packrt_board_print(const char *text) { prt_cpu_semihost(SEMIHOST_PRINT, text); }

void packrt_board_exit(int code) {
  // A frame need not write all of its words, so one word would be too thin a guard.
  for (int i = 0; i < 16; i++) {
    if (prt_stack_limit[i] == PAINT) continue;
    packrt_board_print("the stack overflowed\n");
    code = PACKRT_BOARD_STACK_OVERFLOW;
    break;
  }
  const uint32_t reason[] = {APPLICATION_EXIT, (uint32_t)code};
  for (;;) prt_cpu_semihost(SEMIHOST_EXIT, reason);
}
