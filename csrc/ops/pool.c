// Pooling: (input, attributes, output).
#include "pool.h"

#include "args.h"
#include "slide.h"

enum { INPUT, ATTRS, OUTPUT };

// The largest window whose sum of int8 values cannot overflow.
enum { MAX_WINDOW = 1 << 23 };

prt_pool2d prt_read_pool(const packrt_call *call) {
  const prt_pool_s8_attrs *int8_attrs = prt_data(call, ATTRS);
  const prt_pool_f32_attrs *float_attrs = prt_data(call, ATTRS);
  const prt_pool_geometry *attrs = prt_data(call, ATTRS);
  prt_pool2d pool = {.average = attrs->kind != PRT_POOL_MAX,
                     .batches = prt_dim(call, INPUT, 0),
                     .channels = prt_dim(call, INPUT, 3),
                     .input = prt_data(call, INPUT),
                     .output = prt_data(call, OUTPUT),
                     .range = {0, int8_attrs->bounds.low, int8_attrs->bounds.high}};
  memcpy(&pool.bounds, &float_attrs->bounds, sizeof pool.bounds);
  for (int32_t i = 0; i < 2; i++) {
    *(i ? &pool.x : &pool.y) = (prt_axis){prt_dim(call, INPUT, 1 + i),
                                          prt_dim(call, OUTPUT, 1 + i),
                                          attrs->window[i],
                                          attrs->strides[i],
                                          1,
                                          attrs->padding[i]};
  }
  return pool;
}

static bool windows_touch_image(const prt_axis *axis) {
  return prt_valid_axis(axis) && axis->input > 0 && axis->padding < axis->taps &&
         (axis->output - 1) * axis->stride - axis->padding < axis->input;
}

packrt_status prt_prepare_pool(const packrt_call *call, packrt_needs *needs, prt_types type) {
  const prt_types types[] = {type, PRT_ATTRS, type, PRT_END};
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(call, prt_arg(call, INPUT)->rank == 4 && prt_arg(call, OUTPUT)->rank == 4,
              "tensors of rank 4");
  PRT_REQUIRE(call, PRT_HOLDS(call, ATTRS, prt_pool_s8_attrs), "its attributes");
  prt_pool2d pool = prt_read_pool(call);
  PRT_REQUIRE(call,
              prt_dim(call, OUTPUT, 0) == pool.batches && prt_dim(call, OUTPUT, 3) == pool.channels,
              "an output with the input's batch and channels");
  PRT_REQUIRE(call, windows_touch_image(&pool.y) && windows_touch_image(&pool.x),
              "windows that touch the image");
  PRT_REQUIRE(call,
              prt_min(pool.y.taps, pool.y.input) * prt_min(pool.x.taps, pool.x.input) <= MAX_WINDOW,
              "a window of at most 2^23 pixels");
  PRT_REQUIRE(call, type != PRT_INT8 || prt_valid_range(&pool.range), "bounds within int8");
  if (PRT_SLIDES) prt_promise_lead(needs, prt_pool_lead(&pool, prt_input_width(call)));
  return PACKRT_OK;
}

prt_pool2d prt_start_pool(packrt_call *call) {
  prt_pool2d pool = prt_read_pool(call);
  if (PRT_SLIDES && pool.input == pool.output)
    pool.input = prt_move_input(call, prt_pool_lead(&pool, prt_input_width(call)));
  return pool;
}
