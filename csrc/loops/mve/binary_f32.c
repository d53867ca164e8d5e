#include "mve.h"

#if PRT_HAS_MVE_FLOATS
#include "floats.h"

// `operation` leaves in q0 its result for q0 and q1.
// clang-format off
#define MAP_FLOAT_ROW(operation)                                                      \
  __asm__ volatile(                                                                   \
      "  wlstp.32 lr, %[count], 2f\n"                                                 \
      "1:vldrw.32 q0, [%[a]]\n"                                                       \
      "  add %[a], %[a_step]\n"                                                       \
      "  vldrw.32 q1, [%[b]]\n"                                                       \
      "  add %[b], %[b_step]\n"                                                       \
      operation                                                                       \
      PRT_MVE_FINISH_FLOATS("q0", "%q[low]", "%q[high]")                              \
      "  vstrw.32 q0, [%[output]], #16\n"                                             \
      "  letp lr, 1b\n"                                                               \
      "2:"                                                                            \
      : [a] "+&r"(a), [b] "+&r"(b), [output] "+&r"(output)                            \
      : [count] "r"(row->count), [a_step] "r"(row->a_step * PRT_VECTOR_BYTES),        \
        [b_step] "r"(row->b_step * PRT_VECTOR_BYTES), [low] "w"(low), [high] "w"(high) \
      : "q0", "q1", "lr", "memory", PRT_MVE_PREDICATE)
// clang-format on

// An input that does not step becomes a vector of copies in `room`.
static const float *floats_for_lanes(const float *input, int32_t step, float *room) {
  if (step) return input;
  vstrwq_f32(room, vdupq_n_f32(*input));
  return room;
}

__attribute__((noinline)) bool prt_mve_binary_f32(const prt_binary_f32_attrs *attrs,
                                                  const prt_row *row) {
  if ((uint32_t)(row->a_step | row->b_step) > 1 || !row->count) return false;
  float copies[2][PRT_LANES];
  const float *a = floats_for_lanes(row->a, row->a_step, copies[0]);
  const float *b = floats_for_lanes(row->b, row->b_step, copies[1]);
  float *output = row->output;
  const float32x4_t low = vdupq_n_f32(attrs->bounds.low);
  const float32x4_t high = vdupq_n_f32(attrs->bounds.high);
  switch (attrs->kind) {
    case PRT_BINARY_ADD:
      MAP_FLOAT_ROW("vadd.f32 q0, q0, q1\n");
      return true;
    case PRT_BINARY_SUBTRACT:
      MAP_FLOAT_ROW("vsub.f32 q0, q0, q1\n");
      return true;
    case PRT_BINARY_MULTIPLY:
      MAP_FLOAT_ROW("vmul.f32 q0, q0, q1\n");
      return true;
    case PRT_BINARY_PRELU:
      MAP_FLOAT_ROW("vpt.f32 lt, q0, zr\n vmult.f32 q0, q0, q1\n");
      return true;
    default:
      return false;
  }
}

#endif
