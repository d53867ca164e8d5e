// PACKRT_TARGET: the CPU that the compiler builds for, as a string. Its macros tell only the
// instruction set, so a core may get the name of its nearest relative. Stored bundles rely on the
// names of hosts: never change one.
#ifndef PRT_CPU_H
#define PRT_CPU_H

#ifndef PACKRT_TARGET
#if defined(__x86_64__)
#define PACKRT_TARGET "x86_64"
#elif defined(__aarch64__)
#define PACKRT_TARGET "aarch64"
#elif defined(__s390x__)
#define PACKRT_TARGET "s390x"
#elif defined(__riscv) && __riscv_xlen != 32
#define PACKRT_TARGET "riscv64"
#elif defined(__riscv) && defined(__riscv_atomic)
#define PACKRT_TARGET "rv32"
#elif defined(__riscv)
#define PACKRT_TARGET "rv32imc"
#elif defined(__ARM_FEATURE_MVE)
#define PACKRT_TARGET "cortex-m55"
#elif defined(__ARM_ARCH_8M_MAIN__) || defined(__ARM_ARCH_8_1M_MAIN__)
#define PACKRT_TARGET "cortex-m33"
#elif defined(__ARM_ARCH_8M_BASE__)
#define PACKRT_TARGET "cortex-m23"
#elif defined(__ARM_ARCH_7EM__) && defined(__ARM_FP) && __ARM_FP & 8
#define PACKRT_TARGET "cortex-m7"
#elif defined(__ARM_ARCH_7EM__)
#define PACKRT_TARGET "cortex-m4"
#elif defined(__ARM_ARCH_7M__)
#define PACKRT_TARGET "cortex-m3"
#elif defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#define PACKRT_TARGET "cortex-m0"
#elif defined(__arm__)
#define PACKRT_TARGET "armhf"
#elif defined(__XTENSA__)
#define PACKRT_TARGET "xtensa"
#elif defined(__AVR__)
#define PACKRT_TARGET "avr"
#else
#define PACKRT_TARGET "another CPU"
#endif
#endif

#endif
