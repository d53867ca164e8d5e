// Written against release 6ed1df9, and never edited: it stands for a user's program.
// Serves a bundle of at most two stages on standard input and output.
#include <stdio.h>

#include "agent.h"
#include "packrt/packrt.h"

static _Alignas(128) uint8_t data[1 << 16];
static uint8_t arena[1 << 16];

static int read_byte(void) { return getchar(); }
static void write_byte(uint8_t byte) { putchar(byte); }

int main(int argc, char **argv) {
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (!file) return 2;
  size_t size = fread(data, 1, sizeof data, file);
  fclose(file);

  packrt_bundle bundle;
  if (packrt_bundle_open(&bundle, data, size, NULL) != PACKRT_OK) return 3;
  bundle.ignore_target = true;
  packrt_table kernels = packrt_ops_table(NULL);
  const packrt_table *tables[] = {&kernels, &kernels};
  packrt_agent_config config = {.bundle = &bundle,
                                .tables = tables,
                                .arena = arena,
                                .arena_bytes = sizeof arena,
                                .read_byte = read_byte,
                                .write_byte = write_byte};
  packrt_agent_serve(&config);
  return 0;
}
