// Plain C that is compiled a second time for wider vectors. Both copies give the same bytes.
#ifndef PRT_WIDE_H
#define PRT_WIDE_H

#include "avx512/avx512.h"

// For a condition, so that a special case is checked by every compiler but left out of firmware.
#ifdef PACKRT_HOSTED
#define PRT_ON_HOST 1
#else
#define PRT_ON_HOST 0
#endif

// Defines `wide_NAME`, which does what the static function NAME does, with the CPU's widest
// vectors.
// NOLINTBEGIN(bugprone-macro-parentheses)
#if PRT_HAS_AVX2
#define PRT_DEFINE_WIDE(name, parameters, arguments)                                       \
  PRT_AVX2 __attribute__((flatten)) static void avx2_##name parameters { name arguments; } \
  static void wide_##name parameters { (prt_cpu_has_avx2() ? avx2_##name : name) arguments; }
#else
#define PRT_DEFINE_WIDE(name, parameters, arguments) \
  static void wide_##name parameters { name arguments; }
#endif

// Defines the kernel NAME as the static function `run_NAME`, with the CPU's widest vectors.
#if PRT_HAS_AVX2
#define PRT_DEFINE_WIDE_KERNEL(name)                                                      \
  PRT_AVX2 __attribute__((flatten)) static packrt_status avx2_##name(packrt_call *call) { \
    return run_##name(call);                                                              \
  }                                                                                       \
  packrt_status packrt_op_##name(packrt_call *call) {                                     \
    return (prt_cpu_has_avx2() ? avx2_##name : run_##name)(call);                         \
  }
#else
#define PRT_DEFINE_WIDE_KERNEL(name) \
  packrt_status packrt_op_##name(packrt_call *call) { return run_##name(call); }
#endif
// NOLINTEND(bugprone-macro-parentheses)

#endif
