// The largest or smallest value along an axis, or its index.
#include <float.h>

#include "reduce.h"

// GCC vectorises a short loop of float comparisons only if it has not unrolled it first.
#if defined(__GNUC__) && __GNUC__ >= 8
#define PRT_KEEP_AS_LOOP _Pragma("GCC unroll 1")
#else
#define PRT_KEEP_AS_LOOP
#endif

// Inverting an integer's bits reverses their order, and unlike negating it cannot overflow.
#define ORDERED(x, factor) ((ELEMENT)((x) ^ ((factor) >> 1)))

#define NAMED(name) name##_s8
#define ELEMENT int8_t
#define LOWEST INT8_MIN
#include "extreme_loop.h"

#define NAMED(name) name##_s16
#define ELEMENT int16_t
#define LOWEST INT16_MIN
#include "extreme_loop.h"

#define NAMED(name) name##_s32
#define ELEMENT int32_t
#define LOWEST INT32_MIN
#include "extreme_loop.h"

#define NAMED(name) name##_s64
#define ELEMENT int64_t
#define LOWEST INT64_MIN
#include "extreme_loop.h"

// As in TFLite, a NaN is passed over, unless a search for an index starts on it.
#undef ORDERED
#define ORDERED(x, factor) ((x) * (factor))
#define NAMED(name) name##_f32
#define ELEMENT float
#define LOWEST (attrs->may_be_infinite ? -__builtin_inff() : -FLT_MAX)
#include "extreme_loop.h"

void prt_extreme_f32(const packrt_call *call, const prt_extreme_attrs *attrs) {
  extreme_f32(call, attrs);
}

static packrt_status prepare(const packrt_call *call, prt_types types) {
  PACKRT_TRY(prt_check_middle_axis(call, types, sizeof(prt_extreme_attrs)));
  const prt_extreme_attrs *attrs = prt_data(call, PRT_AXIS_ATTRS);
  PRT_REQUIRE(call, (uint32_t)attrs->kind <= PRT_EXTREME_LAST_INDEX, "a known kind");
  bool gives_value = attrs->kind == PRT_EXTREME_VALUE;
  return prt_check_axis_output(call, gives_value ? PRT_TYPE_OF_INPUT : PRT_INDICES, 1);
}

#define DEFINE_KERNEL(name, types)                                                    \
  packrt_status packrt_prepare_##name(const packrt_call *call, packrt_needs *needs) { \
    (void)needs;                                                                      \
    return prepare(call, types);                                                      \
  }                                                                                   \
  packrt_status packrt_op_##name(packrt_call *call) {                                 \
    name(call, prt_data(call, PRT_AXIS_ATTRS));                                       \
    return PACKRT_OK;                                                                 \
  }

DEFINE_KERNEL(extreme_s8, PRT_INT8 | PRT_BOOLEAN)
DEFINE_KERNEL(extreme_s16, PRT_INT16)
DEFINE_KERNEL(extreme_s32, PRT_INT32)
DEFINE_KERNEL(extreme_s64, PRT_INT64)
DEFINE_KERNEL(extreme_f32, PRT_FLOAT32)
