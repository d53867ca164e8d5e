#include "bare_metal.h"

// Naming zicsr in -march would make GCC pick the wrong libraries.
#define WITH_CSR(code) ".option push\n .option arch, +zicsr\n" code "\n.option pop\n"

PRT_NAKED __attribute__((section(".boot"), used)) void prt_cpu_reset(void) {
  __asm__(WITH_CSR("la t0, 1f\n csrw mtvec, t0")
          "la sp, prt_stack_top\n"
          "la tp, prt_thread_data\n"
          "tail prt_board_start\n"
          ".balign 4\n"
          "1: mv a0, sp\n la sp, prt_stack_top\n"
          "tail prt_board_fault");
}

// The emulator knows the call by three uncompressed instructions in one page.
void prt_cpu_semihost(uint32_t operation, const void *argument) {
  register uint32_t a0 __asm__("a0") = operation;
  register const void *a1 __asm__("a1") = argument;
  __asm__ volatile(
      ".balign 16\n .option push\n .option norvc\n"
      "slli zero, zero, 31\n ebreak\n srai zero, zero, 7\n .option pop"
      : "+r"(a0)
      : "r"(a1)
      : "memory");
}

PRT_NAKED uintptr_t prt_cpu_stack_pointer(void) { __asm__("mv a0, sp\n ret"); }

void packrt_board_init(void) { prt_uart_init(); }

uint64_t packrt_board_instructions(void) {
  uint32_t high, low, high_again;
  do {  // NOLINT(bugprone-infinite-loop): the check does not see outputs of assembly
    __asm__ volatile(WITH_CSR("csrr %0, minstreth\n csrr %1, minstret\n csrr %2, minstreth")
                     : "=r"(high), "=r"(low), "=r"(high_again));
  } while (high != high_again);
  return (uint64_t)high << 32 | low;
}
