// The inner loops need 13 registers, which a compiler grants an asm statement only under some
// flags. So each saves the registers itself, and leaves r9 alone, which a system may reserve.
#ifndef PRT_DSP_REGISTERS_H
#define PRT_DSP_REGISTERS_H

// Runs `code` with the address of a job in r0. It may change r0-r8, r10-r12 and lr, and must leave
// sp as it found it. The rest of the arguments are its constant operands. The offset of an `adr`
// is right only in a section that is aligned to a word, which the assembler does not see to.
#define PRT_WITH_13_REGISTERS(job, code, ...)                                                    \
  do {                                                                                           \
    register const void *in_r0 __asm__("r0") = (job);                                            \
    __asm__ volatile(".balign 4\n push {r4-r8, r10, r11, lr}\n" code "pop {r4-r8, r10, r11, lr}" \
                     : "+r"(in_r0)                                                               \
                     : __VA_ARGS__                                                               \
                     : "r1", "r2", "r3", "r12", "cc", "memory");                                 \
  } while (0)

// As prt_narrow_usual, into `result`, for a scale that passes prt_suits_assembly. Flags stay.
// clang-format off
#define PRT_NARROW(result, sum, doubled, bits, nudge)      \
  "smmlar " result ", " sum ", " doubled ", " sum "\n"     \
  "add " result ", " result ", " result ", asr #31\n"      \
  "asr " result ", " result ", " bits "\n"                 \
  "qadd " result ", " result ", " nudge "\n"               \
  "ssat " result ", #8, " result ", asr #1\n"
// clang-format on

#endif
