#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "board.h"

enum { PAINTED_BYTES = 256 * 1024, PAINT = 0xC5 };

static uintptr_t painted;
static uint8_t input[4096], output[4096];
static size_t input_size, input_used, output_size;

static void write_all(int file, const void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = write(file, (const char *)data + done, size - done);
    if (count < 0 && errno != EINTR) _exit(1);
    if (count > 0) done += (size_t)count;
  }
}

static void flush(void) {
  write_all(STDOUT_FILENO, output, output_size);
  output_size = 0;
}

__attribute__((noinline)) static void paint_stack(void) {
  volatile uint8_t room[PAINTED_BYTES];
  for (size_t i = 0; i < PAINTED_BYTES; i++) room[i] = PAINT;
  painted = (uintptr_t)room;
}  // NOLINT(clang-analyzer-core.StackAddressEscape): later calls overwrite the paint

void packrt_board_init(void) {
  if (atexit(flush)) _exit(1);
  paint_stack();
}

uint8_t packrt_board_read_byte(void) {
  while (input_used == input_size) {
    flush();
    ssize_t count = read(STDIN_FILENO, input, sizeof input);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) packrt_board_exit(count < 0);
    input_size = (size_t)count;
    input_used = 0;
  }
  return input[input_used++];
}

void packrt_board_write_byte(uint8_t byte) {
  if (output_size == sizeof output) flush();
  output[output_size++] = byte;
}

uint64_t packrt_board_instructions(void) { return 0; }

size_t packrt_board_stack_bytes(void) {
  if (!painted) return 0;
  size_t clean = 0;
  while (clean < PAINTED_BYTES && ((const volatile uint8_t *)painted)[clean] == PAINT) clean++;
  return PAINTED_BYTES - clean;
}

void packrt_board_print(const char *text) { write_all(STDERR_FILENO, text, strlen(text)); }

void packrt_board_exit(int code) { exit(code); }
