// The inner loop of int8 convolutions on 32-bit RISC-V: four pixels by three channels. It takes
// nearly every register, and a compiler would spill some.
#ifndef PRT_RISCV_TILE_H
#define PRT_RISCV_TILE_H

#include "narrow.h"
#include "portable.h"

#if PRT_HAS_MANY_REGISTERS && __riscv_xlen == 32 && defined(__riscv_mul) && \
    !defined(PACKRT_PORTABLE_LOOPS)
#define PRT_HAS_RISCV_TILE 1

enum { PRT_TILE_STEPS = 16, PRT_TILE_STEP_CODE_BYTES = 31 * 4 };

// The first turn of the unrolled loop leaves out some steps, so that the last one is whole. The
// pointers start that many bytes early. The assembly knows the order of these words.
typedef struct prt_riscv_tile {
  uintptr_t columns[4];
  uintptr_t weights;  // the next channel's
  const int32_t *bias;
  int32_t length;
  uintptr_t column_end;
  uint32_t skipped_code;
} prt_riscv_tile;

// `length` is positive.
PRT_ALWAYS_INLINE prt_riscv_tile prt_start_tiles(const int8_t *const columns[4], int32_t length,
                                                 const int8_t *weights, const int32_t *bias) {
  const uint32_t skipped = -(uint32_t)length % PRT_TILE_STEPS;
  return (prt_riscv_tile){{(uintptr_t)columns[0] - skipped, (uintptr_t)columns[1] - skipped,
                           (uintptr_t)columns[2] - skipped, (uintptr_t)columns[3] - skipped},
                          (uintptr_t)weights - skipped,
                          bias,
                          length,
                          (uintptr_t)(columns[0] + length),
                          skipped * PRT_TILE_STEP_CODE_BYTES};
}

// a0-a3 walk the columns and a4-a6 the weights. t0-t2 hold three weights, and t3 an input.
// clang-format off
#define PRT_TILE_PIXEL(at, column, a, b, c)                              \
  "lb t3, " at "(" column ")\n mul t4, t3, t0\n add " a ", " a ", t4\n"  \
  "mul t4, t3, t1\n add " b ", " b ", t4\n mul t4, t3, t2\n add " c ", " c ", t4\n"
#define PRT_TILE_STEP(at)                                                                   \
  "lb t0, " at "(a4)\n lb t1, " at "(a5)\n lb t2, " at "(a6)\n"                             \
  PRT_TILE_PIXEL(at, "a0", "%0", "%4", "%8") PRT_TILE_PIXEL(at, "a1", "%1", "%5", "%9")     \
  PRT_TILE_PIXEL(at, "a2", "%2", "%6", "%10") PRT_TILE_PIXEL(at, "a3", "%3", "%7", "%11")
#define PRT_TILE_FOUR_STEPS(at) \
  PRT_TILE_STEP(at) PRT_TILE_STEP(at "+1") PRT_TILE_STEP(at "+2") PRT_TILE_STEP(at "+3")
#define PRT_TILE_CODE                                                                       \
  "lw a0, 0(%12)\n lw a1, 4(%12)\n lw a2, 8(%12)\n lw a3, 12(%12)\n lw a4, 16(%12)\n"       \
  "lw t0, 20(%12)\n lw t1, 24(%12)\n lw a7, 28(%12)\n lw t2, 32(%12)\n"                     \
  "add a5, a4, t1\n add a6, a5, t1\n add t1, a6, t1\n sw t1, 16(%12)\n"                     \
  "addi t1, t0, 12\n sw t1, 20(%12)\n lw %0, 0(t0)\n lw %4, 4(t0)\n lw %8, 8(t0)\n"         \
  "mv %1, %0\n mv %2, %0\n mv %3, %0\n mv %5, %4\n mv %6, %4\n mv %7, %4\n"                 \
  "mv %9, %8\n mv %10, %8\n mv %11, %8\n"                                                   \
  "lla t0, 1f\n add t2, t0, t2\n jr t2\n"                                                   \
  ".option push\n .option norvc\n 1:\n"                                                     \
  PRT_TILE_FOUR_STEPS("0") PRT_TILE_FOUR_STEPS("4")                                         \
  PRT_TILE_FOUR_STEPS("8") PRT_TILE_FOUR_STEPS("12") ".option pop\n"                        \
  "addi a0, a0, 16\n addi a1, a1, 16\n addi a2, a2, 16\n addi a3, a3, 16\n"                 \
  "addi a4, a4, 16\n addi a5, a5, 16\n addi a6, a6, 16\n bne a0, a7, 1b"
// clang-format on

// Gives the next three channels' sums, for each pixel, and moves on. The code is done with `tile`
// before it writes a sum, so the two may share a register.
PRT_ALWAYS_INLINE void prt_next_tile(prt_riscv_tile *tile, uint32_t sums[3][4]) {
  __asm__ volatile(PRT_TILE_CODE
                   : "=r"(sums[0][0]), "=r"(sums[0][1]), "=r"(sums[0][2]), "=r"(sums[0][3]),
                     "=r"(sums[1][0]), "=r"(sums[1][1]), "=r"(sums[1][2]), "=r"(sums[1][3]),
                     "=r"(sums[2][0]), "=r"(sums[2][1]), "=r"(sums[2][2]), "=r"(sums[2][3])
                   : "r"(tile)
                   : "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "t0", "t1", "t2", "t3", "t4",
                     "memory");
}
#else
#define PRT_HAS_RISCV_TILE 0
#endif

#endif
