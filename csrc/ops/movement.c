// Joining and gathering elements of any type.
#include "copy.h"

// (inputs..., attributes, output)
packrt_status packrt_prepare_concatenate(const packrt_call *call, packrt_needs *needs) {
  int32_t inputs = call->count - 2;
  PRT_REQUIRE(call, inputs > 0, "an input");
  for (int32_t i = 0; i < call->count; i++)
    PACKRT_TRY(prt_check_tensor(call, i, i == inputs ? PRT_ATTRS : PRT_ANY_TYPE));
  const prt_concatenate_attrs *attrs = prt_data(call, inputs);
  int32_t rows = PRT_HOLDS(call, inputs, prt_concatenate_attrs) ? attrs->rows : 0;
  int32_t left = prt_elements(call, inputs + 1);
  PRT_REQUIRE(call, rows > 0 && rows <= prt_max(left, 1), "a number of rows");
  for (int32_t i = 0; i < inputs && left >= 0; i++) {
    PRT_REQUIRE(call, prt_same_type(call, i, inputs + 1) && prt_elements(call, i) % rows == 0,
                "inputs of one type, in whole rows");
    left -= prt_elements(call, i);
  }
  PRT_REQUIRE(call, left == 0, "an output as large as its inputs");
  if (rows == 1) {
    packrt_allow_in_place(needs, 0);
    needs->joined_inputs = (uint16_t)inputs;
  }
  return PACKRT_OK;
}

packrt_status packrt_op_concatenate(packrt_call *call) {
  int32_t inputs = call->count - 2;
  int32_t rows = ((const prt_concatenate_attrs *)prt_data(call, inputs))->rows;
  ptrdiff_t width = prt_width_of(call, 0);
  ptrdiff_t output_row = prt_elements(call, inputs + 1) / rows * width;
  uint8_t *output = prt_data(call, inputs + 1);
  for (int32_t i = 0; i < inputs; i++) {
    const uint8_t *input = prt_data(call, i);
    ptrdiff_t bytes = prt_elements(call, i) / rows * width;
#ifdef PACKRT_HOSTED
    prt_copy_rows(output, output_row, input, bytes, bytes && input != output ? rows : 0, bytes);
#else
    for (int32_t row = 0; bytes && input != output && row < rows; row++)
      memmove(output + row * output_row, input + row * bytes, (size_t)bytes);
#endif
    output += bytes;
  }
  return PACKRT_OK;
}

// (input, indices, attributes, output)
enum { GATHER_INPUT, GATHER_INDICES, GATHER_ATTRS, GATHER_OUTPUT };

packrt_status packrt_prepare_gather(const packrt_call *call, packrt_needs *needs) {
  (void)needs;
  PRT_SIGNATURE(types, PRT_ANY_TYPE, PRT_INDICES, PRT_ATTRS, PRT_ANY_TYPE);
  PACKRT_TRY(prt_check_tensors(call, types));
  PRT_REQUIRE(call,
              PRT_HOLDS(call, GATHER_ATTRS, prt_gather_attrs) &&
                  prt_same_type(call, GATHER_INPUT, GATHER_OUTPUT),
              "its attributes, and an output of the input's type");
  const prt_gather_attrs *attrs = prt_data(call, GATHER_ATTRS);
  int32_t blocks = (int32_t)((uint32_t)attrs->batches * (uint32_t)attrs->outer);
  PRT_REQUIRE(
      call,
      prt_is_product(blocks, attrs->batches, attrs->outer, 1) &&
          prt_is_product(prt_elements(call, GATHER_INPUT), blocks, attrs->length, attrs->inner) &&
          prt_is_product(prt_elements(call, GATHER_INDICES), attrs->batches, attrs->count, 1) &&
          prt_is_product(prt_elements(call, GATHER_OUTPUT), blocks, attrs->count, attrs->inner),
      "sizes that fit its tensors");
  return PACKRT_OK;
}

packrt_status packrt_op_gather(packrt_call *call) {
  const prt_gather_attrs attrs = *(const prt_gather_attrs *)prt_data(call, GATHER_ATTRS);
  const packrt_tensor *indices = prt_arg(call, GATHER_INDICES);
  const uint8_t *input = prt_data(call, GATHER_INPUT);
  uint8_t *output = prt_data(call, GATHER_OUTPUT);
  ptrdiff_t bytes = attrs.inner * prt_width_of(call, GATHER_INPUT);
  for (int32_t block = 0; bytes && block < attrs.batches * attrs.outer;
       block++, input += attrs.length * bytes) {
    int32_t first = block / attrs.outer * attrs.count;
    for (int32_t i = first; i < first + attrs.count; i++, output += bytes) {
      int64_t index = prt_read_index(indices, i);
      if (index < 0 || index >= attrs.length) return prt_fail_on_index(call, index, attrs.length);
      if (bytes == 4) {
        // A constant size lets the compiler use a plain load and store.
        memmove(output, input + (ptrdiff_t)index * 4, 4);
      } else {
        memmove(output, input + (ptrdiff_t)index * bytes, (size_t)bytes);
      }
    }
  }
  return PACKRT_OK;
}
