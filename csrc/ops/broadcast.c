#include "broadcast.h"

packrt_status prt_prepare_broadcast(const packrt_call *call, prt_types inputs, prt_types output,
                                    size_t attribute_bytes) {
  prt_types types[] = {inputs, inputs, PRT_ATTRS, output, PRT_END, PRT_END};
  if (attribute_bytes) {
    types[PRT_ARG_ATTRS] = PRT_ATTRS;
    types[PRT_ARG_ATTRS + 1] = output;
  }
  PACKRT_TRY(prt_check_tensors(call, types));
  int32_t steps = prt_check_walk(call, PRT_ARG_WALK, prt_elements(call, PRT_ARG_A),
                                 prt_elements(call, PRT_ARG_B));
  PRT_REQUIRE(call, steps == prt_elements(call, call->count - 1), "a walk that fits its tensors");
  PRT_REQUIRE(call,
              !attribute_bytes || (size_t)prt_elements(call, PRT_ARG_ATTRS) == attribute_bytes / 4,
              "its attributes");
  return PACKRT_OK;
}

packrt_status prt_run_rows(const packrt_call *call, prt_row_loop loop) {
  const packrt_tensor *output = prt_arg(call, call->count - 1);
  ptrdiff_t width = prt_arg(call, PRT_ARG_A)->dtype.bits / 8;
  ptrdiff_t output_width = output->dtype.bits / 8;
  for (prt_walk walk = prt_start_walk(call, PRT_ARG_WALK); prt_next_run(&walk);) {
    prt_row row = {(const uint8_t *)prt_data(call, PRT_ARG_A) + walk.offsets[0] * width,
                   (const uint8_t *)prt_data(call, PRT_ARG_B) + walk.offsets[1] * width,
                   (uint8_t *)output->data + output_width * walk.run * walk.inner.length,
                   walk.inner.strides[0],
                   walk.inner.strides[1],
                   walk.inner.length};
    loop(prt_data(call, PRT_ARG_ATTRS), &row);
  }
  return PACKRT_OK;
}
