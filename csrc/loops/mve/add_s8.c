#include "mve.h"

#if PRT_HAS_MVE
#include "rescale.h"

PRT_MVE_INLINE int32x4_t scaled(const int8_t *input, int32_t step, mve_pred16_t lanes,
                                int32_t zero_point, prt_mve_scales scales) {
  int32x4_t values = step == 1 ? vldrbq_z_s32(input, lanes)
                               : vldrbq_gather_offset_z_s32(
                                     input, vmulq_n_u32(vidupq_n_u32(0, 1), (uint32_t)step), lanes);
  return prt_mve_rescale(vshlq_n_s32(vsubq_n_s32(values, zero_point), 20), scales, false);
}

void prt_mve_add_s8(const prt_binary_s8_attrs *given, const prt_row *given_row) {
  const prt_binary_s8_attrs add = *given;
  const prt_row row = *given_row;
  const prt_mve_scales a_scales = prt_mve_spread_scale(add.a_scale);
  const prt_mve_scales b_scales = prt_mve_spread_scale(add.b_scale);
  const prt_mve_scales scales = prt_mve_spread_scale(add.scale);
  const prt_mve_range range = prt_mve_spread_range(add.range);
  const int32_t sign = add.kind == PRT_BINARY_SUBTRACT ? -1 : 1;
  for (int32_t left = row.count; left > 0; left -= PRT_LANES) {
    const int32_t i = row.count - left;
    const mve_pred16_t lanes = vctp32q((uint32_t)left);
    int32x4_t a = scaled((const int8_t *)row.a + i * row.a_step, row.a_step, lanes,
                         add.a_zero_point, a_scales);
    int32x4_t b = scaled((const int8_t *)row.b + i * row.b_step, row.b_step, lanes,
                         add.b_zero_point, b_scales);
    int32x4_t sums = prt_mve_rescale(vmlaq_n_s32(a, b, sign), scales, false);
    vstrbq_p_s32((int8_t *)row.output + i, prt_mve_finish(sums, range), lanes);
  }
}

#endif
