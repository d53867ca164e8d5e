// The steps of an integer LSTM that work unit by unit, on four at a time. ops/lstm_integer.c has
// the plain ones, which define the results.
#include "mve.h"

#if PRT_HAS_MVE
#include "../gates.h"
#include "rescale.h"

// Assembly, because clang 14 takes the result of these two intrinsics for zero.
PRT_MVE_INLINE int32x4_t saturated_to_shorts(int32x4_t values) {
  __asm__("vqmovnb.s32 %q0, %q0\n vmovlb.s16 %q0, %q0" : "+w"(values));
  return values;
}

// As prt_on_curve.
PRT_MVE_INLINE int32x4_t lanes_on_curve(const uint16_t *curve, int32x4_t x, int32_t bits,
                                        int32_t beyond) {
  const uint32x4_t magnitudes = vreinterpretq_u32_s32(vabsq_s32(x));
  const uint32x4_t points = vshlq_r_u32(magnitudes, -bits);
  const uint32x4_t within = vminq_u32(points, vdupq_n_u32(PRT_CURVE_POINTS - 2));
  const uint32x4_t below = vldrhq_gather_shifted_offset_u32(curve, within);
  const uint32x4_t above = vldrhq_gather_shifted_offset_u32(curve + 1, within);
  const uint32x4_t rises =
      vmulq_u32(vsubq_u32(above, below), vandq_u32(magnitudes, vdupq_n_u32((1U << bits) - 1)));
  const uint32x4_t heights = vaddq_u32(vshlq_r_u32(below, bits), rises);
  return vpselq_s32(vreinterpretq_s32_u32(heights), vdupq_n_s32(beyond << bits),
                    vcmpeqq_u32(points, within));
}

// Both wrap to 16 bits, as prt_logistic_s16 and prt_tanh_s16 do.
static int32x4_t logistic_lanes(const uint16_t *curve, int32x4_t x) {
  const int32x4_t heights = lanes_on_curve(curve, x, 9, UINT16_MAX - 1);
  const int32x4_t mirrored = vsubq_s32(vdupq_n_s32((1 << 25) - 1), heights);
  const int32x4_t values = vrshrq_n_s32(vpselq_s32(mirrored, heights, vcmpltq_n_s32(x, 0)), 10);
  return vmovlbq_s16(vreinterpretq_s16_s32(values));
}

static int32x4_t tanh_lanes(const uint16_t *curve, int32x4_t x) {
  const int32x4_t heights = vsubq_n_s32(lanes_on_curve(curve, x, 8, UINT16_MAX), 1 << 23);
  const int32x4_t values = vrshrq_n_s32(veorq_s32(heights, vshrq_n_s32(x, 31)), 8);
  return vmovlbq_s16(vreinterpretq_s16_s32(values));
}

void prt_mve_add_to_gate(const int32_t *sums, const int32_t *bias, prt_scale scale, int32_t units,
                         int16_t *gate) {
  const prt_mve_scales scales = prt_mve_spread_scale(scale);
  for (int32_t i = 0; i < units; i += PRT_LANES) {
    const mve_pred16_t lanes = vctp32q((uint32_t)(units - i));
    int32x4_t values = vldrwq_z_s32(sums + i, lanes);
    if (bias) values = vaddq_s32(values, vldrwq_z_s32(bias + i, lanes));
    values = saturated_to_shorts(prt_mve_rescale(values, scales));
    if (!bias) values = saturated_to_shorts(vaddq_s32(values, vldrhq_z_s32(gate + i, lanes)));
    vstrhq_p_s32(gate + i, values, lanes);
  }
}

PRT_MVE_INLINE int32x4_t gate_input(const int16_t *gate, mve_pred16_t lanes) {
  return vmulq_n_s32(vldrhq_z_s32(gate, lanes), PRT_CURVE_GAIN);
}

PRT_MVE_INLINE int32x4_t gated(int32x4_t gates, int32x4_t values, prt_scale scale) {
  return prt_mve_rescale(vmulq_s32(gates, values), prt_mve_spread_scale(scale));
}

void prt_mve_apply_gates(const prt_lstm_integer_attrs *attrs, const uint16_t *curve, int32_t units,
                         const int16_t *gates, int16_t *cell, int32_t *hidden) {
  enum { FRACTION_BITS = 12 };
  const prt_scale by_gate = {.multiplier = 1 << 30, .shift = -14};
  const int32_t gain = PRT_CURVE_GAIN << prt_max(FRACTION_BITS - attrs->cell_fraction_bits, 0);
  const int32_t shift = prt_max(attrs->cell_fraction_bits - FRACTION_BITS, 0);
  for (int32_t i = 0; i < units; i += PRT_LANES) {
    const mve_pred16_t lanes = vctp32q((uint32_t)(units - i));
    const int32x4_t input = logistic_lanes(curve, gate_input(gates + i, lanes));
    const int32x4_t candidate = tanh_lanes(curve, gate_input(gates + 3 * units + i, lanes));
    const int32x4_t added = saturated_to_shorts(gated(input, candidate, attrs->to_cell));
    const int32x4_t forget = logistic_lanes(curve, gate_input(gates + 2 * units + i, lanes));
    const int32x4_t kept =
        saturated_to_shorts(gated(forget, vldrhq_z_s32(cell + i, lanes), by_gate));
    int32x4_t values = vmaxq_s32(vaddq_s32(kept, added), vdupq_n_s32(attrs->cell.low));
    values = vminq_s32(values, vdupq_n_s32(attrs->cell.high));
    vstrhq_p_s32(cell + i, values, lanes);
    values = tanh_lanes(curve, vrshlq_n_s32(vmulq_n_s32(values, gain), -shift));
    const int32x4_t output = logistic_lanes(curve, gate_input(gates + units + i, lanes));
    vstrwq_p_s32(hidden + i, gated(output, values, attrs->to_hidden), lanes);
  }
}

#endif
