#include "reduce.h"

packrt_status prt_check_middle_axis(const packrt_call *call, prt_types types, size_t attrs_bytes) {
  const prt_types signature[] = {types, PRT_ATTRS, PRT_ANY_TYPE, PRT_END};
  PACKRT_TRY(prt_check_tensors(call, signature));
  const prt_middle_axis *axis = prt_data(call, PRT_AXIS_ATTRS);
  PRT_REQUIRE(call,
              prt_elements(call, PRT_AXIS_ATTRS) == (int32_t)(attrs_bytes / 4) &&
                  axis->length > 0 &&
                  prt_is_product(prt_elements(call, PRT_AXIS_INPUT), axis->outer, axis->length,
                                 axis->inner),
              "attributes whose sizes fit its input");
  return PACKRT_OK;
}

packrt_status prt_check_axis_output(const packrt_call *call, prt_types types, int32_t length) {
  const prt_middle_axis *axis = prt_data(call, PRT_AXIS_ATTRS);
  PRT_REQUIRE(call,
              prt_is_product(prt_elements(call, PRT_AXIS_OUTPUT), axis->outer, length, axis->inner),
              "sizes that fit its output");
  return prt_check_tensor(call, PRT_AXIS_OUTPUT,
                          types ? types : prt_type_of(prt_arg(call, PRT_AXIS_INPUT)));
}
