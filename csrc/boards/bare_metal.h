// What the start-up code, a CPU and a UART need from each other.
#ifndef PRT_BARE_METAL_H
#define PRT_BARE_METAL_H

#include "board.h"

#define PRT_REGISTER(address) (*(volatile uint32_t *)(address))

// A function whose body is all assembly, to which the compiler must add nothing.
#if __has_attribute(no_stack_protector)
#define PRT_NAKED __attribute__((naked, no_stack_protector))
#else
#define PRT_NAKED __attribute__((naked, optimize("no-stack-protector")))
#endif

// A CPU enters these with an empty stack. Link-time optimisation does not see calls from assembly.
__attribute__((noreturn, used)) void prt_board_start(void);
__attribute__((noreturn, used)) void prt_board_fault(uintptr_t old_stack_pointer);

void prt_cpu_semihost(uint32_t operation, const void *argument);
uintptr_t prt_cpu_stack_pointer(void);
void prt_uart_init(void);

#endif
