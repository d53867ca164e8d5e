// The convolutions' assembly wants 13 registers, and a frame pointer with a reserved r9 leaves 12.
// No macro tells of either.
#ifndef PRT_REGISTERS_H
#define PRT_REGISTERS_H

#ifdef __clang__
// clang cannot omit the frame pointer from some functions only. So it gets shorter statements, of
// 12 registers, and keeps the thirteenth value where it can.
#define PRT_HAS_13_REGISTERS 0
#else
// GCC decides whether it may use r7 at the first function that it compiles, so this has to cover
// every function of a file: include it first.
#pragma GCC optimize("omit-frame-pointer")
#define PRT_HAS_13_REGISTERS 1
#endif

#endif
