// What firmware with strict build flags brings along on a Cortex-M.
#include "board.h"

#ifndef __ARM_FEATURE_UNALIGNED
__attribute__((constructor)) static void trap_unaligned_accesses(void) {
  enum { UNALIGN_TRP = 1 << 3 };
  *(volatile uint32_t *)0xE000ED14 |= UNALIGN_TRP;
  __asm__ volatile("dsb\n isb" ::: "memory");
}
#endif

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): -fstack-protector's
// names
__attribute__((used)) uintptr_t __stack_chk_guard = 0x5AFE57AC;

__attribute__((used)) void __stack_chk_fail(void) {
  packrt_board_print("the stack was smashed\n");
  packrt_board_exit(1);
}
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)
