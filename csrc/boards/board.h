// What a program needs from one of the emulated boards. Returning from main exits the emulator.
#ifndef PACKRT_BOARD_H
#define PACKRT_BOARD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Exit codes of a bare-metal board.
enum { PACKRT_BOARD_FAULT = 70, PACKRT_BOARD_STACK_OVERFLOW = 71 };

// Starts the byte stream and the counters. Printing and exiting work without it.
void packrt_board_init(void);

// The UART, or stdin and stdout on Linux, where the end of the input exits with 0. A UART can lose
// bytes that arrive before packrt_board_init, so the board should speak first.
uint8_t packrt_board_read_byte(void);
void packrt_board_write_byte(uint8_t byte);

// A running count of instructions, which holds under the emulator's -icount option. 0 on Linux.
uint64_t packrt_board_instructions(void);

// The most stack used so far. On Linux that is from packrt_board_init's caller, up to 256 KiB.
size_t packrt_board_stack_bytes(void);

// Writes to the emulator's stderr.
void packrt_board_print(const char *text);

__attribute__((noreturn)) void packrt_board_exit(int code);

#ifdef __cplusplus
}
#endif

#endif
