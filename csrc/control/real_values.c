// Inputs and outputs in place, and as real values. pyloader/model/real_values.py is the host's.
#include "../core/error.h"
#include "../core/executor.h"
#include "exported.h"

// Further than any stored value is from any zero point.
enum { MOST_STEPS = 1 << 18 };

static bool is_nan(float value) { return __builtin_isnan(value); }

int32_t packrt_quantize(const packrt_quantization *quantization, float real) {
  const float steps = real / quantization->scale;
  if (steps >= (float)MOST_STEPS) return quantization->highest;
  if (steps <= -(float)MOST_STEPS) return quantization->lowest;
  int32_t stored = quantization->zero_point;
  if (!is_nan(steps)) {
    // Adding a half first would round the largest float below a half up.
    const int32_t whole = (int32_t)steps;
    const float rest = steps - (float)whole;
    stored += whole + (rest >= 0.5F) - (rest <= -0.5F);
  }
  if (stored < quantization->lowest) return quantization->lowest;
  return stored > quantization->highest ? quantization->highest : stored;
}

float packrt_dequantize(const packrt_quantization *quantization, int32_t stored) {
  return (float)(stored - quantization->zero_point) * quantization->scale;
}

void *prt_input_place(packrt_executor *executor, uint32_t index) {
  packrt_tensor input;
  return packrt_input_buffer(executor, index, &input, NULL) == PACKRT_OK ? input.data : NULL;
}

const void *prt_output_place(const packrt_executor *executor, uint32_t index) {
  packrt_tensor output;
  return packrt_get_output(executor, index, &output, NULL) == PACKRT_OK ? output.data : NULL;
}

packrt_status prt_quantize_input(packrt_executor *executor, uint32_t index,
                                 const packrt_quantization *quantization, const float *real,
                                 packrt_error *error) {
  packrt_tensor input;
  PACKRT_TRY(packrt_input_buffer(executor, index, &input, error));
  const size_t count = packrt_tensor_elements(&input);
  for (size_t i = 0; i < count; i++) {
    if (is_nan(real[i])) {
      executor->input_set[index] = false;
      return PRT_FAIL_AT(error, PACKRT_MISMATCH, i,
                         "element %zu of input %u is a NaN, which cannot be quantized", i,
                         (unsigned)index);
    }
    const int32_t stored = packrt_quantize(quantization, real[i]);
    if (input.dtype.bits == 8) {
      ((uint8_t *)input.data)[i] = (uint8_t)stored;
    } else {
      ((uint16_t *)input.data)[i] = (uint16_t)stored;
    }
  }
  return PACKRT_OK;
}

static int32_t stored_at(const packrt_tensor *tensor, size_t i) {
  if (tensor->dtype.code == PACKRT_UINT) {
    return tensor->dtype.bits == 8 ? ((const uint8_t *)tensor->data)[i]
                                   : ((const uint16_t *)tensor->data)[i];
  }
  return tensor->dtype.bits == 8 ? ((const int8_t *)tensor->data)[i]
                                 : ((const int16_t *)tensor->data)[i];
}

packrt_status prt_dequantize_output(const packrt_executor *executor, uint32_t index,
                                    const packrt_quantization *quantization, float *real,
                                    packrt_error *error) {
  packrt_tensor output;
  PACKRT_TRY(prt_check_ready(executor, true, error));
  PACKRT_TRY(packrt_get_output(executor, index, &output, error));
  const size_t count = packrt_tensor_elements(&output);
  for (size_t i = 0; i < count; i++)
    real[i] = packrt_dequantize(quantization, stored_at(&output, i));
  return PACKRT_OK;
}
