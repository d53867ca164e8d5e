#include "mve.h"

#if PRT_HAS_MVE
#include "rescale.h"

__attribute__((noinline)) bool prt_mve_only_shifts_right(const prt_conv *conv) {
  if (!conv->scale_step) return conv->scales->shift < 0;
  // A dead channel has a multiplier of 0, and any shift will do for it.
  int32x4_t largest = vdupq_n_s32(-1);
  const prt_scale *scales = conv->scales;
  const prt_scale *last = scales + conv->output_channels - PRT_LANES;
  int32_t groups = (conv->output_channels + PRT_LANES - 1) / PRT_LANES;
  __asm__(
      "  dls lr, %[groups]\n"
      "1:cmp %[scales], %[last]\n"
      "  it hi\n"
      "  movhi %[scales], %[last]\n"
      "  vld20.32 {q0, q1}, [%[scales]]\n"
      "  vld21.32 {q0, q1}, [%[scales]]!\n"
      "  vpt.i32 ne, q0, zr\n"
      "  vmaxt.s32 %q[largest], %q[largest], q1\n"
      "  le lr, 1b\n"
      : [largest] "+w"(largest), [scales] "+&r"(scales)
      : [groups] "r"(groups), [last] "r"(last)
      : "q0", "q1", "lr", "cc", "memory", PRT_MVE_PREDICATE);
  return vmaxvq_s32(-1, largest) < 0;
}

// Consecutive outputs with one scale, which shifts to the right.
static void store_with_one_scale(const prt_mve_outputs *outputs) {
  const prt_mve_scales scales = prt_mve_spread_scale(*outputs->scales);
  const prt_mve_range range = prt_mve_spread_range(*outputs->range);
  const int32_t *sums = outputs->sums;
  int8_t *output = outputs->output;
  // clang-format off
  __asm__ volatile(
      "  dlstp.32 lr, %[count]\n"
      "1:vldrw.32 q0, [%[sums]], #16\n"
      PRT_MVE_RESCALE("q0", "%q[multipliers]", "%q[shifts]", "%[one]")
      "  vmax.s32 q0, q0, %q[low]\n"
      "  vmin.s32 q0, q0, %q[high]\n"
      "  vadd.i32 q0, q0, %[zero_point]\n"
      "  vstrb.32 q0, [%[output]], #4\n"
      "  letp lr, 1b\n"
      : [sums] "+&r"(sums), [output] "+&l"(output)
      : [count] "r"(outputs->count), [multipliers] "w"(scales.multipliers),
        [shifts] "w"(scales.shifts), [one] "r"(1), [low] "w"(range.low), [high] "w"(range.high),
        [zero_point] "r"(range.zero_point)
      : "q0", "lr", "memory");
  // clang-format on
}

static void store_any(const prt_mve_outputs *outputs) {
  const prt_mve_range range = prt_mve_spread_range(*outputs->range);
  const uint32x4_t lanes = vidupq_n_u32(0, 1);
  const uint32_t scale_bytes = (uint32_t)outputs->scale_step * sizeof(prt_scale);
  const uint32_t output_step = (uint32_t)outputs->output_step;
  uint32x4_t scales = vaddq_n_u32(vmulq_n_u32(lanes, scale_bytes), (uintptr_t)outputs->scales);
  uint32x4_t offsets = vmulq_n_u32(lanes, output_step);
  const int32_t *sums = outputs->sums;
  __asm__ volatile(
      "  dlstp.32 lr, %[count]\n"
      "1:vldrw.32 q0, [%[sums]], #16\n"
      "  vldrw.32 q1, [%q[scales], #4]\n"
      "  vshr.s32 q2, q1, #31\n"  // all ones where the shift is to the right
      "  vbic q3, q1, q2\n"
      "  vshl.s32 q0, q0, q3\n"
      "  vldrw.32 q3, [%q[scales]]\n"
      "  vqrdmulh.s32 q0, q0, q3\n"
      "  vand q1, q1, q2\n"
      "  vand q2, q2, q0\n"
      "  vqdmlah.s32 q0, q2, %[one]\n"
      "  vrshl.s32 q0, q0, q1\n"
      "  vmax.s32 q0, q0, %q[low]\n"
      "  vmin.s32 q0, q0, %q[high]\n"
      "  vadd.i32 q0, q0, %[zero_point]\n"
      "  vstrb.32 q0, [%[output], %q[offsets]]\n"
      "  vadd.i32 %q[scales], %q[scales], %[scale_step]\n"
      "  vadd.i32 %q[offsets], %q[offsets], %[output_step]\n"
      "  letp lr, 1b\n"
      : [sums] "+&r"(sums), [scales] "+&w"(scales), [offsets] "+&w"(offsets)
      : [count] "r"(outputs->count), [one] "r"(1), [low] "w"(range.low), [high] "w"(range.high),
        [zero_point] "r"(range.zero_point), [output] "r"(outputs->output),
        [scale_step] "r"(scale_bytes * PRT_LANES), [output_step] "r"(output_step * PRT_LANES)
      : "q0", "q1", "q2", "q3", "lr", "memory");
}

void prt_mve_store(const prt_mve_outputs *outputs) {
  if (!outputs->scale_step && outputs->output_step == 1 && outputs->scales->shift < 0) {
    store_with_one_scale(outputs);
  } else {
    store_any(outputs);
  }
}

#endif
