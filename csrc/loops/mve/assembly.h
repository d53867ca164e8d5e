// What Helium's loops in assembly share. GCC makes no tail-predicated loops from intrinsics, and
// spills vectors long before it must. No loop touches r9, which a platform may reserve.
#ifndef PRT_MVE_ASSEMBLY_H
#define PRT_MVE_ASSEMBLY_H

#include <arm_mve.h>

#include "../loops.h"

#define PRT_MVE_INLINE static inline __attribute__((always_inline))

// A function whose body is all assembly. GCC must not guess from the body which registers and
// memory a call leaves alone, and nothing may add code to it.
#ifdef __clang__
#define PRT_MVE_ASSEMBLY \
  __attribute__((naked, noinline, no_instrument_function, no_stack_protector))
#elif __has_attribute(no_stack_protector)
#define PRT_MVE_ASSEMBLY __attribute__((naked, noipa, no_instrument_function, no_stack_protector))
#else
#define PRT_MVE_ASSEMBLY \
  __attribute__((naked, noipa, no_instrument_function, optimize("no-stack-protector")))
#endif

// The predicate register, in a list of clobbers. clang has no name for it, so a function that lists
// it must use no other predicate, and must not be inlined.
#ifdef __clang__
#define PRT_MVE_PREDICATE "cc"
#else
#define PRT_MVE_PREDICATE "p0"
#endif

#define PRT_MVE_IN_R0 __attribute__((unused))
#define PRT_MVE_ENTER "push {r4-r8, r10, r11, lr}\n vpush {d8-d15}\n"
#define PRT_MVE_LEAVE "vpop {d8-d15}\n pop {r4-r8, r10, r11, pc}\n"

// prt_rescale where no shift is to the left. The last step rounds halves up, so a negative value
// first loses 1: that is the high half of its doubled product with `one`, a core register. For a
// shift of 0, that register must hold 0.
// clang-format off
#define PRT_MVE_RESCALE(values, multipliers, shifts, one)      \
  "vqrdmulh.s32 " values ", " values ", " multipliers "\n"     \
  "vqdmlah.s32 " values ", " values ", " one "\n"              \
  "vrshl.s32 " values ", " values ", " shifts "\n"
// clang-format on

enum { PRT_LANES = 4, PRT_VECTOR_BYTES = 16 };

// How far a tail-predicated loop moves a pointer over so many bytes.
static inline int32_t prt_mve_whole_vectors(int32_t bytes) {
  return (int32_t)(((uint32_t)bytes + PRT_VECTOR_BYTES - 1) & ~(uint32_t)(PRT_VECTOR_BYTES - 1));
}

#endif
