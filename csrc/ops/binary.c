// Arithmetic with broadcasting: (a, b, a walk over both, attributes, output).
#include "../kernels/select.h"
#include "walk.h"

enum { A, B, WALK, ATTRS, OUTPUT };

typedef struct plain_attrs {
  int32_t kind;
  int32_t bounds[2];  // for float32, their bits
} plain_attrs;

typedef void (*row_loop)(const void *attrs, const prt_row *row);

static packrt_status run(const packrt_call *call, row_loop loop) {
  int32_t width = prt_arg(call, A)->dtype.bits / 8;
  for (prt_walk walk = prt_start_walk(call, WALK); prt_next_run(&walk);) {
    prt_row row = {
        (const uint8_t *)prt_data(call, A) + (ptrdiff_t)walk.offsets[0] * width,
        (const uint8_t *)prt_data(call, B) + (ptrdiff_t)walk.offsets[1] * width,
        (uint8_t *)prt_data(call, OUTPUT) + (ptrdiff_t)walk.run * walk.inner.length * width,
        walk.inner.strides[0],
        walk.inner.strides[1],
        walk.inner.length};
    loop(prt_data(call, ATTRS), &row);
  }
  return PACKRT_OK;
}

static packrt_status prepare(const packrt_call *call, const char *types, int32_t first_kind,
                             int32_t last_kind) {
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(call,
              prt_check_walk(call, WALK, prt_elements(call, A), prt_elements(call, B)) ==
                  prt_elements(call, OUTPUT),
              "a walk that fits its tensors");
  const prt_binary_s8 *attrs = prt_data(call, ATTRS);
  bool quantized = types[0] == 'b';
  PRT_REQUIRE(
      call, quantized ? PRT_HOLDS(call, ATTRS, prt_binary_s8) : PRT_HOLDS(call, ATTRS, plain_attrs),
      "its attributes");
  int32_t kind = *(const int32_t *)prt_data(call, ATTRS);
  PRT_REQUIRE(call, kind >= first_kind && kind <= last_kind, "an operation that it has");
  if (!quantized) return PACKRT_OK;
  PRT_REQUIRE(call,
              prt_is_s8(attrs->a_zero_point) && prt_is_s8(attrs->b_zero_point) &&
                  prt_valid_range(&attrs->range),
              "zero points and bounds within int8");
  PRT_REQUIRE(call,
              prt_valid_scales(&attrs->a_scale, 1) && prt_valid_scales(&attrs->b_scale, 1) &&
                  prt_valid_scales(&attrs->scale, 1) &&
                  (kind > PRT_SUBTRACT || (attrs->a_scale.shift <= 0 && attrs->b_scale.shift <= 0)),
              "valid scales");
  return PACKRT_OK;
}

static void add_s8(const void *attrs, const prt_row *row) {
  prt_best_add(prt_add_s8_loops)->run(attrs, row);
}

static void binary_s8(const void *context, const prt_row *row) {
  const prt_binary_s8 attrs = *(const prt_binary_s8 *)context;
  for (int32_t i = 0; i < row->count; i++) {
    int32_t a = ((const int8_t *)row->a)[i * row->a_step] - attrs.a_zero_point;
    int32_t b = ((const int8_t *)row->b)[i * row->b_step] - attrs.b_zero_point;
    int32_t value;
    if (attrs.kind == PRT_MAXIMUM || attrs.kind == PRT_MINIMUM) {
      value = attrs.kind == PRT_MAXIMUM ? prt_max(a, b) : prt_min(a, b);
    } else {
      value = attrs.kind == PRT_PRELU && a >= 0 ? prt_rescale(a, attrs.a_scale)
                                                : prt_rescale(a * b, attrs.scale);
    }
    ((int8_t *)row->output)[i] = (int8_t)prt_finish_s8(value, attrs.range);
  }
}

static inline float combine_f32(int32_t kind, float a, float b) {
  switch (kind) {
    case PRT_ADD:
      return a + b;
    case PRT_SUBTRACT:
      return a - b;
    case PRT_MULTIPLY:
      return a * b;
    case PRT_MAXIMUM:
      return a > b ? a : b;
    case PRT_MINIMUM:
      return a < b ? a : b;
    default:
      return a >= 0 ? a : a * b;
  }
}

static inline void row_f32(int32_t kind, prt_range_f32 bounds, const prt_row *row, int32_t a_step,
                           int32_t b_step) {
  const float *a = row->a;
  const float *b = row->b;
  float *output = row->output;
  for (ptrdiff_t i = 0, count = row->count; i < count; i++)
    output[i] = prt_finish_f32(combine_f32(kind, a[i * a_step], b[i * b_step]), bounds);
}

static void binary_f32(const void *context, const prt_row *row) {
  const plain_attrs attrs = *(const plain_attrs *)context;
  prt_range_f32 bounds;
  memcpy(&bounds, attrs.bounds, sizeof bounds);
  // Constant arguments let the compiler vectorise the usual cases.
  bool contiguous = row->a_step == 1 && row->b_step == 1;
  if (contiguous && attrs.kind == PRT_ADD) {
    row_f32(PRT_ADD, bounds, row, 1, 1);
  } else if (contiguous && attrs.kind == PRT_MULTIPLY) {
    row_f32(PRT_MULTIPLY, bounds, row, 1, 1);
  } else {
    row_f32(attrs.kind, bounds, row, row->a_step, row->b_step);
  }
}

// Wraps on overflow.
static int32_t combine_s32(int32_t kind, int32_t a, int32_t b) {
  switch (kind) {
    case PRT_ADD:
      return prt_wrapping_add(a, b);
    case PRT_SUBTRACT:
      return (int32_t)((uint32_t)a - (uint32_t)b);
    case PRT_MULTIPLY:
      return (int32_t)((uint32_t)a * (uint32_t)b);
    case PRT_MAXIMUM:
      return prt_max(a, b);
    default:
      return prt_min(a, b);
  }
}

static void binary_s32(const void *context, const prt_row *row) {
  const plain_attrs attrs = *(const plain_attrs *)context;
  for (int32_t i = 0; i < row->count; i++) {
    int32_t value = combine_s32(attrs.kind, ((const int32_t *)row->a)[i * row->a_step],
                                ((const int32_t *)row->b)[i * row->b_step]);
    ((int32_t *)row->output)[i] = prt_min(prt_max(value, attrs.bounds[0]), attrs.bounds[1]);
  }
}

#define DEFINE_BINARY(name, types, first_kind, last_kind)                             \
  packrt_status packrt_prepare_##name(const packrt_call *call, packrt_needs *needs) { \
    (void)needs;                                                                      \
    return prepare(call, types, first_kind, last_kind);                               \
  }                                                                                   \
  packrt_status packrt_op_##name(packrt_call *call) { return run(call, name); }

DEFINE_BINARY(add_s8, "bbIIb", PRT_ADD, PRT_SUBTRACT)
DEFINE_BINARY(binary_s8, "bbIIb", PRT_MULTIPLY, PRT_PRELU)
DEFINE_BINARY(binary_f32, "ffIIf", PRT_ADD, PRT_PRELU)
DEFINE_BINARY(binary_s32, "iiIIi", PRT_ADD, PRT_MINIMUM)
