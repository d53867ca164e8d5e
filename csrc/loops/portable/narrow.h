// From a sum to an int8 result in few instructions, with the bytes of prt_rescale.
#ifndef PRT_NARROW_H
#define PRT_NARROW_H

#include "../loops.h"

#define PRT_ALWAYS_INLINE static inline __attribute__((always_inline))
// Keeps an inner loop's registers apart from its caller's.
#define PRT_NEVER_INLINE static __attribute__((noinline))

// For code that runs once for a layer, or in rare cases: a compiler makes it small, not quick.
#define PRT_SELDOM __attribute__((cold))
// For an inner loop that only such code calls.
#define PRT_OFTEN __attribute__((hot))

#if defined(__ARM_FEATURE_DSP) && !defined(PACKRT_PORTABLE_LOOPS)
#define PRT_NARROWS_IN_ASSEMBLY 1
#else
#define PRT_NARROWS_IN_ASSEMBLY 0
#endif

// a * b / 2^32, with halves rounded up, plus `more`.
PRT_ALWAYS_INLINE int32_t prt_rounded_high_plus(int32_t a, int32_t b, int32_t more) {
#if PRT_NARROWS_IN_ASSEMBLY
  __asm__("smmlar %0, %1, %2, %3" : "=r"(more) : "r"(a), "r"(b), "r"(more));
  return more;
#else
  const int64_t product = (int64_t)a * b;
  return (int32_t)(product >> 32) + (int32_t)((uint32_t)product >> 31) + more;
#endif
}

// Whether the factor is normalised and under a quarter, as nearly all are.
PRT_ALWAYS_INLINE bool prt_is_usual(prt_scale scale) {
  return __builtin_expect(scale.multiplier & 1 << 30 && scale.shift < -1, 1);
}

// A usual scale, as the instructions want it.
typedef struct prt_factor {
  uint32_t doubled;  // the multiplier
  int32_t bits;      // to shift right by, less one
} prt_factor;

PRT_ALWAYS_INLINE prt_factor prt_factor_of(prt_scale scale) {
  return (prt_factor){(uint32_t)scale.multiplier << 1, ~scale.shift};
}

// The zero point plus a half for rounding, in halves.
PRT_ALWAYS_INLINE int32_t prt_nudge_of(int32_t zero_point) { return 2 * zero_point + 1; }

// The result in halves, not yet saturated.
PRT_ALWAYS_INLINE int32_t prt_halves_of(int32_t sum, prt_factor factor, int32_t nudge) {
  const uint32_t doubled = factor.doubled;
#if PRT_NARROWS_IN_ASSEMBLY
  // As a signed number `doubled` is 2^32 too small, which adding `sum` makes up for.
  int32_t high = prt_rounded_high_plus(sum, (int32_t)doubled, sum);
#else
  int64_t product = (int64_t)sum * (int64_t)doubled;
  int32_t high = (int32_t)(product >> 32) + (int32_t)((uint32_t)product >> 31);
#endif
  // One less for a negative number turns rounding up into rounding away from zero.
  return ((high + (high >> 31)) >> factor.bits) + nudge;
}

// Hides the ends of int8's range from the compiler, which then keeps them in registers. RISC-V
// cannot compare with a constant, and GCC would load them again for every value.
PRT_ALWAYS_INLINE prt_bounds prt_held_limits(void) {
  prt_bounds limits = {INT8_MIN, INT8_MAX};
#ifdef __riscv
  __asm__("" : "+r"(limits.low), "+r"(limits.high));
#endif
  return limits;
}

PRT_ALWAYS_INLINE int8_t prt_narrow_usual(int32_t sum, prt_factor factor, int32_t nudge) {
  int32_t halves = prt_halves_of(sum, factor, nudge);
#if PRT_NARROWS_IN_ASSEMBLY
  __asm__("ssat %0, #8, %0, asr #1" : "+r"(halves));
  if (halves < INT8_MIN || halves > INT8_MAX) __builtin_unreachable();
  return (int8_t)halves;
#else
  const prt_bounds limits = prt_held_limits();
  return (int8_t)prt_min(prt_max(halves >> 1, limits.low), limits.high);
#endif
}

int8_t prt_narrow_any(int32_t sum, const prt_scale *scale, int32_t zero_point);

// Saturates to int8. prt_apply_bounds does the rest, in the few models that have tighter bounds.
PRT_ALWAYS_INLINE int8_t prt_narrow(int32_t sum, const prt_scale *scale, int32_t zero_point) {
  return prt_is_usual(*scale)
             ? prt_narrow_usual(sum, prt_factor_of(*scale), prt_nudge_of(zero_point))
             : prt_narrow_any(sum, scale, zero_point);
}

void prt_apply_bounds(void *values, int32_t count, const prt_range_s8 *range);

#endif
