#include "narrow.h"

int8_t prt_narrow_any(int32_t sum, const prt_scale *scale, int32_t zero_point) {
  prt_range_s8 whole = {zero_point, INT8_MIN, INT8_MAX};
  return (int8_t)prt_finish_s8(prt_rescale(sum, *scale), whole);
}

void prt_apply_bounds(void *values, int32_t count, const prt_range_s8 *range) {
  const int32_t low = range->low;
  const int32_t high = range->high;
  if (low == INT8_MIN && high == INT8_MAX) return;
  for (int8_t *at = values, *end = at + count; at != end; at++)
    *at = (int8_t)prt_min(prt_max(*at, low), high);
}
