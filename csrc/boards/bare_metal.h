// What the start-up code, a CPU and a UART need from each other.
#ifndef PRT_BARE_METAL_H
#define PRT_BARE_METAL_H

#include "board.h"

#define PRT_REGISTER(address) (*(volatile uint32_t *)(address))

// A CPU enters these with an empty stack.
__attribute__((noreturn)) void prt_board_start(void);
__attribute__((noreturn)) void prt_board_fault(uintptr_t old_stack_pointer);

void prt_cpu_semihost(uint32_t operation, const void *argument);
uintptr_t prt_cpu_stack_pointer(void);
void prt_uart_init(void);

#endif
