// zlib's CRC-32: small everywhere, and fast on hosts that can multiply without carries.
#include "bundle.h"

static uint32_t by_nibbles(uint32_t state, const uint8_t *byte, size_t size) {
  static const uint32_t table[16] = {0x00000000, 0x1DB71064, 0x3B6E20C8, 0x26D930AC,
                                     0x76DC4190, 0x6B6B51F4, 0x4DB26158, 0x5005713C,
                                     0xEDB88320, 0xF00F9344, 0xD6D6A3E8, 0xCB61B38C,
                                     0x9B64C2B0, 0x86D3D2D4, 0xA00AE278, 0xBDBDF21C};
  for (; size; size--) {
    state ^= *byte++;
    state = state >> 4 ^ table[state & 15];
    state = state >> 4 ^ table[state & 15];
  }
  return state;
}

// Asking the CPU takes the compiler's support library, which a freestanding build may lack.
#if defined(__x86_64__) && __STDC_HOSTED__
#include <immintrin.h>

#define CARRYLESS __attribute__((target("pclmul")))

// Moves 16 bytes of remainder forward onto `next`. The factors are x^(n + 32) and x^(n - 32) modulo
// the polynomial, reflected, for a distance of n bits.
CARRYLESS static inline __m128i fold(__m128i remainder, __m128i factors, __m128i next) {
  return _mm_xor_si128(_mm_xor_si128(_mm_clmulepi64_si128(remainder, factors, 0x00),
                                     _mm_clmulepi64_si128(remainder, factors, 0x11)),
                       next);
}

// Folds `steps` times 64 bytes onto four lanes, two lanes at a time.
__attribute__((target("avx2,vpclmulqdq"))) static void fold_in_pairs(__m128i *lanes,
                                                                     __m128i factors,
                                                                     const __m128i *blocks,
                                                                     size_t steps) {
  const __m256i both = _mm256_broadcastsi128_si256(factors);
  __m256i pairs[2];
  for (int i = 0; i < 2; i++) pairs[i] = _mm256_loadu_si256((const __m256i *)lanes + i);
  for (; steps; steps--, blocks += 4) {
    for (int i = 0; i < 2; i++) {
      pairs[i] = _mm256_loadu_si256((const __m256i *)blocks + i) ^
                 _mm256_clmulepi64_epi128(pairs[i], both, 0x00) ^
                 _mm256_clmulepi64_epi128(pairs[i], both, 0x11);
    }
  }
  for (int i = 0; i < 2; i++) _mm256_storeu_si256((__m256i *)lanes + i, pairs[i]);
}

// `count` is at least 4.
CARRYLESS static uint32_t by_folding(uint32_t state, const __m128i *blocks, size_t count) {
  const __m128i by_64_bytes = _mm_set_epi64x(0x1C6E41596, 0x154442BD4);
  const __m128i by_16_bytes = _mm_set_epi64x(0x0CCAA009E, 0x1751997D0);
  __m128i lanes[4];
  for (int i = 0; i < 4; i++) lanes[i] = _mm_loadu_si128(blocks + i);
  lanes[0] = _mm_xor_si128(lanes[0], _mm_cvtsi32_si128((int)state));
  blocks += 4;
  count -= 4;
  if (count >= 64 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq")) {
    fold_in_pairs(lanes, by_64_bytes, blocks, count / 4);
    blocks += count / 4 * 4;
    count %= 4;
  }
  for (; count >= 4; blocks += 4, count -= 4) {
    for (int i = 0; i < 4; i++) lanes[i] = fold(lanes[i], by_64_bytes, _mm_loadu_si128(blocks + i));
  }
  for (int i = 1; i < 4; i++) lanes[0] = fold(lanes[0], by_16_bytes, lanes[i]);
  for (; count; count--) lanes[0] = fold(lanes[0], by_16_bytes, _mm_loadu_si128(blocks++));
  return by_nibbles(0, (const uint8_t *)lanes, 16);
}
#endif

uint32_t prt_crc32(uint32_t crc, const void *data, size_t size) {
  const uint8_t *bytes = data;
  uint32_t state = ~crc;
#ifdef CARRYLESS
  if (size >= 64 && __builtin_cpu_supports("pclmul")) {
    state = by_folding(state, data, size / 16);
    bytes += size / 16 * 16;
    size %= 16;
  }
#endif
  return ~by_nibbles(state, bytes, size);
}
