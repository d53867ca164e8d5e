// Four int8 values in a word, as two pairs of int16: the even values and the odd ones.
#ifndef PRT_PAIRS_H
#define PRT_PAIRS_H

#include "../portable/narrow.h"

typedef uint32_t __attribute__((may_alias)) prt_pair;

PRT_ALWAYS_INLINE uint32_t prt_load_four(const int8_t *values) {
  uint32_t word;
  __builtin_memcpy(&word, values, sizeof word);
  return word;
}

PRT_ALWAYS_INLINE uint32_t prt_pair_of(int32_t value) { return (uint16_t)value * 0x10001U; }

PRT_ALWAYS_INLINE uint32_t prt_four_of(int32_t value) { return (uint8_t)value * 0x01010101U; }

PRT_ALWAYS_INLINE uint32_t prt_even_plus(uint32_t word, uint32_t offsets) {
  uint32_t pair;
  __asm__("sxtab16 %0, %1, %2" : "=r"(pair) : "r"(offsets), "r"(word));
  return pair;
}

PRT_ALWAYS_INLINE uint32_t prt_odd_plus(uint32_t word, uint32_t offsets) {
  uint32_t pair;
  __asm__("sxtab16 %0, %1, %2, ror #8" : "=r"(pair) : "r"(offsets), "r"(word));
  return pair;
}

// What to add to an input before multiplying it.
PRT_ALWAYS_INLINE int32_t prt_input_offset(const prt_conv *conv) {
  return conv->folded ? 0 : -conv->input_zero_point;
}

// Whether the factor is normalised and under a half, or is the zero of a channel that training left
// dead: shifting by ~0 then leaves nothing of the sum.
PRT_ALWAYS_INLINE bool prt_suits_assembly(prt_scale scale) {
  return (scale.multiplier & 1 << 30 && scale.shift < 0) || !(scale.multiplier | scale.shift);
}

#endif
