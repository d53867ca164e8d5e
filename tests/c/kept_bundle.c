#include "kept_bundle.h"

_Alignas(128) const uint8_t kept_bundle[] = {
#include "kept_bundle.inc"
};
const size_t kept_bundle_size = sizeof kept_bundle;

static packrt_stage_info stage_info(uint32_t stage) {
  packrt_bundle bundle;
  packrt_stage_info info = {0};
  packrt_bundle_open(&bundle, kept_bundle, kept_bundle_size, NULL);
  packrt_bundle_stage(&bundle, stage, &info);
  return info;
}

const uint8_t *recorded_input(uint32_t stage) { return stage_info(stage).reference_inputs.data; }

const uint8_t *recorded_output(uint32_t stage) { return stage_info(stage).reference_outputs.data; }

static const packrt_tensor *input_of(uint32_t stage, const int64_t *shape) {
  static packrt_tensor tensor;
  tensor = (packrt_tensor){.data = (void *)recorded_input(stage),
                           .device = {PACKRT_DEVICE_CPU, 0},
                           .rank = 4,
                           .dtype = {0, 8, 1},
                           .shape = shape};
  return &tensor;
}

const packrt_tensor *images(int64_t batch) {
  static int64_t shape[] = {0, 8, 8, 1};
  shape[0] = batch;
  return input_of(DIGITS_4, shape);
}

const packrt_tensor *upsampler_input(void) {
  static const int64_t shape[] = {1, 16, 8, 4};
  return input_of(UPSAMPLER, shape);
}
