// The inner loop of float convolutions on a Cortex-M's FPU, which loads eight values in one
// instruction. Products are rounded and added in the plain order, so the results do not change;
// a multiply-add in one instruction would also take the M4 a cycle longer.
#ifndef PRT_EIGHT_FLOATS_H
#define PRT_EIGHT_FLOATS_H

#include "narrow.h"

#if defined(__ARM_FP) && defined(__thumb2__) && !defined(__ARM_ARCH_ISA_ARM) && \
    !defined(PACKRT_PORTABLE_LOOPS)
#define PRT_LOADS_EIGHT_FLOATS 1

// Each addition waits for an instruction in between, which hides its latency.
// clang-format off
#define PRT_ADD_EIGHT(w, sum)                                         \
  "vldm %[" w "]!, {s24-s31}\n vmul.f32 s24, s16, s24\n"                  \
  "vmul.f32 s25, s17, s25\n vadd.f32 %[" sum "], %[" sum "], s24\n"       \
  "vmul.f32 s26, s18, s26\n vadd.f32 %[" sum "], %[" sum "], s25\n"     \
  "vmul.f32 s27, s19, s27\n vadd.f32 %[" sum "], %[" sum "], s26\n"    \
  "vmul.f32 s28, s20, s28\n vadd.f32 %[" sum "], %[" sum "], s27\n"    \
  "vmul.f32 s29, s21, s29\n vadd.f32 %[" sum "], %[" sum "], s28\n"    \
  "vmul.f32 s30, s22, s30\n vadd.f32 %[" sum "], %[" sum "], s29\n"    \
  "vmul.f32 s31, s23, s31\n vadd.f32 %[" sum "], %[" sum "], s30\n"    \
  "vadd.f32 %[" sum "], %[" sum "], s31\n"
// clang-format on

// Adds products to four sums until `*x` reaches `end`, a positive multiple of eight further.
PRT_ALWAYS_INLINE void prt_add_eights(const float **x, const float *end, const float *w[4],
                                      float sums[4]) {
  __asm__("1: vldm %[x]!, {s16-s23}\n" PRT_ADD_EIGHT("w0", "a") PRT_ADD_EIGHT("w1", "b")
              PRT_ADD_EIGHT("w2", "c") PRT_ADD_EIGHT("w3", "d") "cmp %[x], %[end]\n bne 1b"
          : [x] "+&r"(*x), [w0] "+&r"(w[0]), [w1] "+&r"(w[1]), [w2] "+&r"(w[2]), [w3] "+&r"(w[3]),
            [a] "+t"(sums[0]), [b] "+t"(sums[1]), [c] "+t"(sums[2]), [d] "+t"(sums[3])
          : [end] "r"(end)
          : "s16", "s17", "s18", "s19", "s20", "s21", "s22", "s23", "s24", "s25", "s26", "s27",
            "s28", "s29", "s30", "s31", "cc", "memory");
}
#else
#define PRT_LOADS_EIGHT_FLOATS 0
#endif

#endif
