// Running stored inputs, and comparing the outputs with those that the host got.
#include "../core/error.h"
#include "../core/executor.h"
#include "exported.h"

// Float sums differ between CPUs in their order. This is what `packrt validate` allows.
#define FLOAT_TOLERANCE 1e-4F

static float magnitude(float value) { return value < 0 ? -value : value; }

static bool same_element(packrt_dtype dtype, const uint8_t *found, const uint8_t *stored,
                         size_t width) {
  size_t same = 0;
  while (same < width && found[same] == stored[PRT_BIG_ENDIAN ? width - 1 - same : same]) same++;
  if (same == width) return true;
  if (dtype.code != PACKRT_FLOAT || dtype.bits != 32) return false;
  const uint32_t bits = prt_load32(stored);
  float value;
  float wanted;
  memcpy(&value, found, sizeof value);
  memcpy(&wanted, &bits, sizeof wanted);
  if (!__builtin_isfinite(wanted)) return __builtin_isnan(wanted) && __builtin_isnan(value);
  return magnitude(value - wanted) <= FLOAT_TOLERANCE * (1 + magnitude(wanted));
}

// The next `bytes` of the stored data, or NULL if there are not that many.
static const uint8_t *take_stored(packrt_bytes *stored, size_t bytes) {
  const uint8_t *start = stored->data ? stored->data : "";
  if (bytes > stored->size) return NULL;
  *stored = (packrt_bytes){start + bytes, stored->size - bytes};
  return start;
}

static packrt_status wrong_stored_size(packrt_error *error) {
  return PACKRT_FAIL(error, PACKRT_MALFORMED, "the self-test's data has the wrong size");
}

static size_t width_of(const packrt_tensor *tensor) { return (tensor->dtype.bits + 7U) / 8U; }

static packrt_status set_stored_inputs(packrt_executor *executor, packrt_bytes *inputs,
                                       packrt_error *error) {
  for (uint32_t i = 0; i < executor->model->counts[PACKRT_INPUTS]; i++) {
    packrt_tensor input;
    PACKRT_TRY(packrt_input_buffer(executor, i, &input, error));
    const size_t bytes = packrt_tensor_bytes(&input);
    const uint8_t *stored = take_stored(inputs, bytes);
    if (!stored) return wrong_stored_size(error);
    memcpy(input.data, stored, bytes);
    if (PRT_BIG_ENDIAN) prt_swap_bytes(input.data, bytes, width_of(&input));
  }
  return PACKRT_OK;
}

static packrt_status compare_outputs(const packrt_executor *executor, packrt_bytes *outputs,
                                     packrt_error *error) {
  for (uint32_t i = 0; i < executor->model->counts[PACKRT_OUTPUTS]; i++) {
    packrt_tensor output;
    PACKRT_TRY(packrt_get_output(executor, i, &output, error));
    const size_t bytes = packrt_tensor_bytes(&output);
    const size_t width = width_of(&output);
    const uint8_t *stored = take_stored(outputs, bytes);
    if (!stored) return wrong_stored_size(error);
    for (size_t at = 0; at < bytes; at += width) {
      if (same_element(output.dtype, (const uint8_t *)output.data + at, stored + at, width))
        continue;
      return PRT_FAIL_AT(error, PACKRT_MISMATCH, at,
                         "the self-test failed: output %u differs at byte %zu", (unsigned)i, at);
    }
  }
  return PACKRT_OK;
}

packrt_status prt_check_samples(packrt_executor *executor, prt_samples samples,
                                packrt_error *error) {
  PACKRT_TRY(prt_check_ready(executor, true, error));
  if (!samples.outputs.size)
    return PACKRT_FAIL(error, PACKRT_NOT_FOUND, "the model has no stored sample to test with");
  while (samples.outputs.size) {
    const size_t left = samples.outputs.size;
    PACKRT_TRY(set_stored_inputs(executor, &samples.inputs, error));
    PACKRT_TRY(packrt_run(executor, error));
    PACKRT_TRY(compare_outputs(executor, &samples.outputs, error));
    if (samples.outputs.size == left) return wrong_stored_size(error);
  }
  return PACKRT_OK;
}
