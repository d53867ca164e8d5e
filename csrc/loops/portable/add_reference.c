#include "../loops.h"

void prt_add_s8_reference(const prt_binary_s8_attrs *add, const prt_row *row) {
  for (int32_t i = 0; i < row->count; i++) {
    int32_t a = ((const int8_t *)row->a)[i * row->a_step] - add->a_zero_point;
    int32_t b = ((const int8_t *)row->b)[i * row->b_step] - add->b_zero_point;
    a = prt_rescale(a * (1 << 20), add->a_scale);
    b = prt_rescale(b * (1 << 20), add->b_scale);
    int32_t sum = prt_rescale(add->kind == PRT_BINARY_SUBTRACT ? a - b : a + b, add->scale);
    ((int8_t *)row->output)[i] = (int8_t)prt_finish_s8(sum, add->range);
  }
}
