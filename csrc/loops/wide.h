// Plain C that is compiled a second time for wider vectors. Both copies give the same bytes.
#ifndef PRT_WIDE_H
#define PRT_WIDE_H

#include "avx2/avx2.h"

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
// NOLINTEND(bugprone-macro-parentheses)

#endif
