// Functions of one element.
#include "unary.h"

#include "../loops/gates.h"
#include "../loops/mve/mve.h"
#include "../loops/neon/neon.h"
#include "../loops/wide.h"
#include "kinds.h"

enum { INPUT, ATTRS };

packrt_status prt_prepare_unary(const packrt_call *call, packrt_needs *needs,
                                const prt_types *types) {
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(call, prt_elements(call, INPUT) == prt_elements(call, call->count - 1),
              "an output of the input's size");
  // C lets only a type of 8 bits share memory with another.
  const prt_types output = prt_type_of(prt_arg(call, call->count - 1));
  if (output & (PRT_8_BITS | prt_type_of(prt_arg(call, INPUT))))
    packrt_allow_in_place(needs, INPUT);
  return PACKRT_OK;
}

// ---- Any function of 8 bits: (input, table, output). The input's byte, as unsigned, is the index.

packrt_status packrt_prepare_lookup(const packrt_call *call, packrt_needs *needs) {
  PRT_SIGNATURE(types, PRT_8_BITS, PRT_8_BITS | PRT_CONSTANT, PRT_8_BITS);
  PACKRT_TRY(prt_prepare_unary(call, needs, types));
  PRT_REQUIRE(call, prt_elements(call, ATTRS) == 256, "a table of 256 bytes");
  return PACKRT_OK;
}

packrt_status packrt_op_lookup(packrt_call *call) {
  const uint8_t *input = prt_data(call, INPUT);
  const uint8_t *table = prt_data(call, ATTRS);
  uint8_t *output = prt_data(call, call->count - 1);
  const int32_t count = prt_elements(call, INPUT);
  int32_t done = 0;
#if PRT_HAS_AVX512
  if (prt_cpu_permutes_bytes()) {
    prt_avx512_lookup(output, input, table, count);
    return PACKRT_OK;
  }
#endif
#if PRT_HAS_AVX2
  if (prt_cpu_has_avx2()) done = prt_avx2_lookup(output, input, table, count);
#elif PRT_HAS_NEON
  done = prt_neon_lookup(output, input, table, count);
#elif PRT_HAS_MVE
  prt_mve_lookup(output, input, table, count);
  done = count;
#endif
  for (; done < count; done++) output[done] = table[input[done]];
  return PACKRT_OK;
}

// ---- Activations, which are kinds of one kernel: (input, attributes, output)

packrt_status packrt_prepare_unary_f32(const packrt_call *call, packrt_needs *needs) {
  PRT_SIGNATURE(types, PRT_FLOAT32, PRT_ATTRS, PRT_FLOAT32);
  PACKRT_TRY(prt_prepare_unary(call, needs, types));
  PRT_REQUIRE(call, PRT_HOLDS(call, ATTRS, prt_unary_f32_attrs), "its attributes");
  PRT_REQUIRE(call, (uint32_t)prt_kind_of(call) <= PRT_UNARY_TANH, "a function that it has");
  return PACKRT_OK;
}

#define DEFINE_ACTIVATION(kind, result)                          \
  static void map_##kind(const packrt_call *call) {              \
    prt_unary_f32_attrs attrs;                                   \
    memcpy(&attrs, prt_data(call, ATTRS), sizeof attrs);         \
    PRT_MAP(call, float, float, result);                         \
  }                                                              \
  PRT_DEFINE_WIDE(map_##kind, (const packrt_call *call), (call)) \
  PRT_KIND(unary_f32, kind) {                                    \
    wide_map_##kind(call);                                       \
    return PACKRT_OK;                                            \
  }

DEFINE_ACTIVATION(clip, prt_finish_f32(x, attrs.with.bounds))
DEFINE_ACTIVATION(leaky_relu, (x > 0 ? 1 : attrs.with.slope) * x)
DEFINE_ACTIVATION(hard_swish, prt_finish_f32(x + 3, (prt_range_f32){0, 6}) * x / 6)
DEFINE_ACTIVATION(logistic, prt_logistic(x))
DEFINE_ACTIVATION(tanh, prt_tanh(x))

packrt_status packrt_op_unary_f32(packrt_call *call) {
  static packrt_status (*const kinds[])(packrt_call *) = {
      [PRT_UNARY_CLIP] = prt_unary_f32_clip,
      [PRT_UNARY_LEAKY_RELU] = prt_unary_f32_leaky_relu,
      [PRT_UNARY_HARD_SWISH] = prt_unary_f32_hard_swish,
      [PRT_UNARY_LOGISTIC] = prt_unary_f32_logistic,
      [PRT_UNARY_TANH] = prt_unary_f32_tanh,
  };
  return kinds[prt_kind_of(call)](call);
}
