// Does what each byte from the host asks, to test board.h.
#include "board.h"

static volatile uint32_t initialised = 40, zeroed;

__attribute__((constructor)) static void construct(void) { initialised += 2; }

static void send(uint64_t number) {
  for (int i = 0; i < 8; i++) packrt_board_write_byte((uint8_t)(number >> 8 * i));
}

// Two instructions a turn, on the boards that count them.
static void spin(uint32_t turns) {
#if defined(__riscv)
  __asm__ volatile("1: addi %0, %0, -1\n bnez %0, 1b" : "+r"(turns));
#elif defined(__thumb__)
  __asm__ volatile(".syntax unified\n 1: subs %0, #1\n bne 1b" : "+l"(turns) : : "cc");
#else
  (void)turns;
#endif
}

// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) static uint8_t use_stack(uint32_t kilobytes) {
  volatile uint8_t room[1024];
  for (size_t i = 0; i < sizeof room; i++) room[i] = 1;
  if (kilobytes > 1) room[1] = use_stack(kilobytes - 1);
  return room[0];
}

int main(void) {
  packrt_board_init();
  send(initialised + zeroed);
  for (;;) {
    uint8_t request = packrt_board_read_byte();
    uint8_t argument = packrt_board_read_byte();
    if (request == 'e') packrt_board_write_byte(argument);
    if (request == 'f') __builtin_trap();
    if (request == 'x') return argument;
    if (request == 'p') packrt_board_print("printed\n");
    if (request == 's' && use_stack(argument)) send(packrt_board_stack_bytes());
    if (request == 'i') {
      uint64_t before = packrt_board_instructions();
      spin((uint32_t)1 << argument);
      send(packrt_board_instructions() - before);
    }
  }
}
