// Bundles, as a device that skips the checksums opens them.
#include "fuzz.h"

enum { MOST_INPUTS = 4 };

// Offers each input with its first axis shortened.
static void pad_and_trim(const packrt_bundle *bundle, uint32_t stage, const packrt_model *model,
                         packrt_error *error) {
  static uint8_t values[FUZZ_MOST_ARENA];
  int64_t shapes[MOST_INPUTS][PACKRT_MAX_RANK];
  packrt_tensor inputs[MOST_INPUTS];
  packrt_tensor_info info;
  uint32_t count = 0;
  for (; count < MOST_INPUTS && packrt_model_tensor(model, PACKRT_INPUTS, count, &info); count++) {
    for (int32_t axis = 0; axis < info.rank; axis++)
      shapes[count][axis] = packrt_tensor_dim(&info, axis);
    if (info.rank > 0 && shapes[count][0] > 1) shapes[count][0]--;
    inputs[count] = packrt_tensor_of(values, 0, 0, info.rank, shapes[count]);
    inputs[count].dtype = info.dtype;
  }
  uint32_t chosen;
  fuzz_ok(packrt_bundle_select(bundle, NULL, inputs, count, &chosen, error), error);
  packrt_table table = packrt_ops_table(NULL);
  packrt_executor_options options = {.functions = &table};
  size_t bytes = packrt_executor_bytes(model, &options);
  void *arena = bytes <= FUZZ_MOST_ARENA ? calloc(1, bytes) : NULL;
  packrt_executor executor;
  packrt_executor_init(&executor, model, &options, arena, bytes, NULL);
  if (fuzz_ok(packrt_bundle_set_inputs(bundle, stage, &executor, inputs, count, error), error)) {
    packrt_trimmed output;
    fuzz_ok(packrt_bundle_read_output(bundle, stage, &executor, inputs, 0, values, sizeof values,
                                      &output, error),
            error);
  }
  free(arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  void *aligned;
  fuzz_require(posix_memalign(&aligned, 128, size + !size) == 0);
  if (size) memcpy(aligned, data, size);
  char text[256];
  packrt_error error = packrt_error_init(text, sizeof text);
  packrt_bundle bundle;
  if (fuzz_ok(packrt_bundle_open(&bundle, aligned, size, &error), &error))
    fuzz_ok(packrt_bundle_verify(&bundle, &error), &error);
  bundle.ignore_target = true;
  packrt_stage_info info;
  for (uint32_t stage = 0; stage < 4 && packrt_bundle_stage(&bundle, stage, &info); stage++) {
    fuzz_touch(info.network, strlen(info.network));
    fuzz_touch(info.kernel_module.data, info.kernel_module.size);
    packrt_model model;
    if (!fuzz_ok(packrt_bundle_load(&bundle, stage, &model, &error), &error)) continue;
    fuzz_inspect(&model);
    fuzz_run(&model, stage % 2 == 0);
    pad_and_trim(&bundle, stage, &model, &error);
  }
  free(aligned);
  return 0;
}
