// Moving a window on: each row drops its oldest elements, and ends with new ones.
#include "../core/tensor.h"
#include "args.h"

// (window, new elements, attributes, output)
enum { WINDOW, NEWEST, ATTRS, OUTPUT };

packrt_status packrt_prepare_shift_window(const packrt_call *call, packrt_needs *needs) {
  PRT_SIGNATURE(types, PRT_ANY_TYPE, PRT_ANY_TYPE, PRT_ATTRS, PRT_ANY_TYPE);
  PACKRT_TRY(prt_check_tensors(call, types));
  packrt_dtype dtype = prt_arg(call, OUTPUT)->dtype;
  int32_t size = prt_elements(call, OUTPUT);
  int32_t added = prt_elements(call, NEWEST);
  PRT_REQUIRE(call,
              prt_same_dtype(prt_arg(call, WINDOW)->dtype, dtype) &&
                  prt_same_dtype(prt_arg(call, NEWEST)->dtype, dtype) &&
                  prt_elements(call, WINDOW) == size && added <= size,
              "tensors of one type, and an output of the window's size");
  const prt_concatenate_attrs *attrs = prt_data(call, ATTRS);
  int32_t rows = PRT_HOLDS(call, ATTRS, prt_concatenate_attrs) ? attrs->rows : 0;
  PRT_REQUIRE(call, rows > 0 && size % rows == 0 && added % rows == 0, "whole rows");
  needs->in_place[0] = 1 + WINDOW;
  return PACKRT_OK;
}

packrt_status packrt_op_shift_window(packrt_call *call) {
  if (prt_has_empty_output(call)) return PACKRT_OK;
  size_t rows = (size_t)((const prt_concatenate_attrs *)prt_data(call, ATTRS))->rows;
  size_t row_bytes = packrt_tensor_bytes(prt_arg(call, OUTPUT)) / rows;
  size_t added = packrt_tensor_bytes(prt_arg(call, NEWEST)) / rows;
  size_t kept = row_bytes - added;
  const uint8_t *window = prt_data(call, WINDOW);
  const uint8_t *newest = prt_data(call, NEWEST);
  uint8_t *output = prt_data(call, OUTPUT);
  for (size_t row = 0; row < rows; row++, window += row_bytes, output += row_bytes) {
    memmove(output, window + added, kept);
    if (added) memmove(output + kept, newest + row * added, added);
  }
  return PACKRT_OK;
}
