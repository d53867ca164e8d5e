#include "bare_metal.h"

#define COPROCESSOR_ACCESS PRT_REGISTER(0xE000ED88)
#define SYSTICK_CONTROL PRT_REGISTER(0xE000E010)
#define SYSTICK_RELOAD PRT_REGISTER(0xE000E014)
#define SYSTICK_VALUE PRT_REGISTER(0xE000E018)

enum { SYSTICK_STOPPED = 6, SYSTICK_RUNNING = 7, SYSTICK_MASK = 0xFFFFFF };
// Under -icount shift=7 an instruction takes 128 ns, which is more than one tick.
enum { INSTRUCTIONS_IN_512_TICKS = 512 * 1000 / 128 / PACKRT_BOARD_MHZ };

extern uint32_t prt_stack_top[];
static volatile uint32_t wraps;
static uint64_t instructions;

void prt_cpu_reset(void) {
#ifdef __ARM_FP
  COPROCESSOR_ACCESS |= 0xFu << 20;
  __asm__ volatile("dsb\n isb" ::: "memory");
#endif
  prt_board_start();
}

// The stack may be the cause, so it starts again.
PRT_NAKED static void on_fault(void) {
  __asm__("mov r0, sp\n ldr r1, =prt_stack_top\n mov sp, r1\n bl prt_board_fault\n .ltorg");
}

static void on_systick(void) { wraps++; }

__attribute__((section(".boot"), used)) static const struct {
  uint32_t *stack;
  void (*reset)(void), (*faults[13])(void), (*systick)(void);
} vectors = {prt_stack_top,
             prt_cpu_reset,
             {on_fault, on_fault, on_fault, on_fault, on_fault, on_fault, on_fault, on_fault,
              on_fault, on_fault, on_fault, on_fault, on_fault},
             on_systick};

void prt_cpu_semihost(uint32_t operation, const void *argument) {
  register uint32_t r0 __asm__("r0") = operation;
  register const void *r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

PRT_NAKED uintptr_t prt_cpu_stack_pointer(void) { __asm__("mov r0, sp\n bx lr"); }

static void restart_systick(void) {
  wraps = 0;
  SYSTICK_VALUE = 0;
  SYSTICK_CONTROL = SYSTICK_RUNNING;
}

void packrt_board_init(void) {
  prt_uart_init();
  SYSTICK_RELOAD = SYSTICK_MASK;
  restart_systick();
}

// Each reading restarts the timer, so that a count does not depend on how long the UART waited.
uint64_t packrt_board_instructions(void) {
  SYSTICK_CONTROL = SYSTICK_STOPPED;
  __asm__ volatile("dsb\n isb" ::: "memory");
  uint64_t ticks = (uint64_t)wraps << 24 | (-SYSTICK_VALUE & SYSTICK_MASK);
  instructions += (ticks * INSTRUCTIONS_IN_512_TICKS + 256) / 512;
  restart_systick();
  return instructions;
}
