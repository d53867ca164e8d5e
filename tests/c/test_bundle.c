// A bundle, run from read-only memory in one small arena.
#include "kept_bundle.h"
#include "packrt/ops.h"

enum { UPSAMPLED_BYTES = 32 * 16, UNTOUCHED = 0x5A };

// Enough for a big-endian target, which holds the weights there too.
static _Alignas(16) uint8_t arena[10240];
static uint8_t result[UPSAMPLED_BYTES];
static packrt_bundle bundle;
static packrt_model model;
static packrt_executor executor;
static packrt_table kernels;
static const packrt_executor_options options = {.functions = &kernels};
static packrt_trimmed output;
static uint32_t stage;

static packrt_status open_kept(void) {
  return packrt_bundle_open(&bundle, kept_bundle, kept_bundle_size, &error);
}

static packrt_status start(uint32_t index, size_t arena_bytes) {
  PACKRT_TRY(packrt_bundle_load(&bundle, index, &model, &error));
  return packrt_executor_init(&executor, &model, &options, arena, arena_bytes, &error);
}

static packrt_status infer(const char *network, const packrt_tensor *input) {
  memset(result, UNTOUCHED, sizeof result);
  PACKRT_TRY(packrt_bundle_select(&bundle, network, input, 1, &stage, &error));
  PACKRT_TRY(start(stage, sizeof arena));
  PACKRT_TRY(packrt_bundle_set_inputs(&bundle, stage, &executor, input, 1, &error));
  PACKRT_TRY(packrt_run(&executor, &error));
  return packrt_bundle_read_output(&bundle, stage, &executor, input, 0, result, sizeof result,
                                   &output, &error);
}

static bool has_scores_of(int64_t batch) {
  size_t bytes = (size_t)batch * SCORE_BYTES;
  return output.tensor.rank == 2 && output.shape[0] == batch && output.shape[1] == SCORE_BYTES &&
         memcmp(result, recorded_output(DIGITS_4), bytes) == 0 && result[bytes] == UNTOUCHED;
}

static void lists_its_stages(void) {
  static const char *const networks[STAGES] = {"digits", "digits", "digits_dynamic",
                                               "digits_dynamic", "upsampler"};
  OK(open_kept());
  OK(packrt_bundle_verify(&bundle, &error));
  CHECK(strcmp(bundle.target, "any") == 0 && bundle.stage_count == STAGES);
  const uint8_t *checksum = kept_bundle + 12;
  for (int i = 0; i < 4; i++) CHECK((uint8_t)(packrt_bundle_id(&bundle) >> 8 * i) == checksum[i]);
  packrt_stage_info info;
  for (uint32_t i = 0; i < STAGES; i++) {
    CHECK(packrt_bundle_stage(&bundle, i, &info) && strcmp(info.network, networks[i]) == 0);
    CHECK(info.dynamic == (i == UP_TO_4 || i == UP_TO_1));
    CHECK(!info.kernel_module.size && !info.custom_module.size);
  }
  CHECK(!packrt_bundle_stage(&bundle, STAGES, &info));
  FAILS(packrt_bundle_load(&bundle, STAGES, &model, &error), PACKRT_NOT_FOUND, "no stage 5");
}

static void finds_networks_by_name(void) {
  OK(open_kept());
  OK(packrt_bundle_find(&bundle, "digits_dynamic", &stage, &error));
  CHECK(stage == UP_TO_4);
  FAILS(packrt_bundle_find(&bundle, "digit", &stage, &error), PACKRT_NOT_FOUND,
        "'digits', 'digits_dynamic', 'upsampler'");
  FAILS(packrt_bundle_find(&bundle, NULL, &stage, &error), PACKRT_NOT_FOUND, "name a network");
}

static void a_static_network_needs_an_exact_match(void) {
  OK(open_kept());
  OK(infer("digits", images(4)));
  CHECK(stage == DIGITS_4 && has_scores_of(4));
  OK(infer("upsampler", upsampler_input()));
  CHECK(stage == UPSAMPLER && memcmp(result, recorded_output(UPSAMPLER), UPSAMPLED_BYTES) == 0);
  OK(infer("digits", images(1)));
  CHECK(stage == DIGITS_1 && has_scores_of(1));
  FAILS(infer("digits", images(2)), PACKRT_MISMATCH, "takes [2, 8, 8, 1]; stage 0 takes");
  CHECK(says("[1, 8, 8, 1]; stage 1 takes") && says("[4, 8, 8, 1]"));
}

static void a_dynamic_network_takes_the_smallest_stage(void) {
  OK(open_kept());
  for (int64_t batch = 4; batch >= 1; batch--) {
    OK(infer("digits_dynamic", images(batch)));
    CHECK(stage == (batch == 1 ? UP_TO_1 : UP_TO_4) && has_scores_of(batch));
  }
  FAILS(infer("digits_dynamic", images(5)), PACKRT_MISMATCH, "[up to 4, 8, 8, 1]");
  FAILS(infer("digits_dynamic", images(-1)), PACKRT_MISMATCH, "no stage");
  FAILS(infer("digits_dynamic", upsampler_input()), PACKRT_MISMATCH, "no stage");
  FAILS(packrt_bundle_select(&bundle, "digits_dynamic", NULL, 0, &stage, &error), PACKRT_MISMATCH,
        "no stage");
}

static void pads_with_the_zero_point(void) {
  OK(open_kept());
  OK(start(UP_TO_4, sizeof arena));
  OK(packrt_bundle_set_inputs(&bundle, UP_TO_4, &executor, images(4), 1, &error));
  OK(packrt_bundle_set_inputs(&bundle, UP_TO_4, &executor, images(1), 1, &error));
  packrt_tensor place;
  OK(packrt_input_buffer(&executor, 0, &place, &error));
  CHECK(memcmp(place.data, recorded_input(DIGITS_4), IMAGE_BYTES) == 0);
  for (int i = IMAGE_BYTES; i < 4 * IMAGE_BYTES; i++) CHECK(((int8_t *)place.data)[i] == -128);
}

static void checks_inputs_and_buffers(void) {
  OK(open_kept());
  OK(infer("digits_dynamic", images(3)));
  OK(packrt_bundle_read_output(&bundle, stage, &executor, images(3), 0, NULL, 0, &output, &error));
  CHECK(output.shape[0] == 3 && !output.tensor.data);
  FAILS(packrt_bundle_read_output(&bundle, stage, &executor, images(3), 0, result, 29, &output,
                                  &error),
        PACKRT_NO_MEMORY, "30");
  FAILS(packrt_bundle_set_inputs(&bundle, stage, &executor, images(5), 1, &error), PACKRT_MISMATCH,
        "not [5, 8, 8, 1]");
  packrt_tensor wrong = *images(3);
  wrong.dtype.bits = 32;
  FAILS(packrt_bundle_set_inputs(&bundle, stage, &executor, &wrong, 1, &error), PACKRT_MISMATCH,
        "int32");
  wrong = *images(3);
  wrong.data = NULL;
  FAILS(packrt_bundle_set_inputs(&bundle, stage, &executor, &wrong, 1, &error), PACKRT_MISMATCH,
        "no data");
}

static void one_arena_suits_every_stage(void) {
  OK(open_kept());
  size_t bytes = packrt_bundle_arena_bytes(&bundle, &options);
  CHECK(bytes < sizeof arena);
  bool needed_in_full = false;
  memset(arena, UNTOUCHED, sizeof arena);
  for (uint32_t i = 0; i < STAGES; i++) {
    packrt_stage_info info;
    packrt_tensor whole;
    CHECK(packrt_bundle_stage(&bundle, i, &info));
    OK(start(i, bytes));
    CHECK(packrt_executor_bytes_for(&model, sizeof(void *), true) < sizeof arena);
    needed_in_full |= packrt_executor_bytes(&model, &options) == bytes;
    OK(packrt_set_input(&executor, 0, recorded_input(i), info.reference_inputs.size, &error));
    OK(packrt_run(&executor, &error));
    OK(packrt_get_output(&executor, 0, &whole, &error));
    CHECK(packrt_tensor_bytes(&whole) == info.reference_outputs.size);
    CHECK(memcmp(whole.data, recorded_output(i), info.reference_outputs.size) == 0);
  }
  CHECK(needed_in_full);
  for (size_t i = bytes; i < sizeof arena; i++) CHECK(arena[i] == UNTOUCHED);
}

static void weights_stay_in_the_bundle(void) {
  OK(open_kept());
  OK(packrt_bundle_load(&bundle, DIGITS_1, &model, &error));
  CHECK(packrt_model_count(&model, PACKRT_WEIGHTS) > 0);
  packrt_tensor_info info;
  for (uint32_t i = 0; packrt_model_tensor(&model, PACKRT_WEIGHTS, i, &info); i++)
    CHECK((uintptr_t)info.weight - (uintptr_t)kept_bundle < kept_bundle_size);
}

static void refuses_every_truncation(void) {
  for (size_t size = 0; size < kept_bundle_size; size++) {
    packrt_status status = packrt_bundle_open(&bundle, kept_bundle, size, NULL);
    CHECK(status == (size < 8 ? PACKRT_WRONG_FILE : PACKRT_TRUNCATED) && !bundle.stage_count);
  }
  FAILS(packrt_bundle_open(&bundle, kept_bundle, 100, &error), PACKRT_TRUNCATED, "there are 100");
  FAILS(packrt_bundle_verify(&bundle, &error), PACKRT_NOT_READY, "did not open");
  FAILS(packrt_bundle_load(&bundle, 0, &model, &error), PACKRT_NOT_FOUND, "no stage");
}

static void refuses_a_newer_version_and_other_files(void) {
  memcpy(arena, kept_bundle, 64);
  arena[8] = 3;
  FAILS(packrt_bundle_open(&bundle, arena, 64, &error), PACKRT_UNSUPPORTED, "format version 3");
  FAILS(packrt_bundle_open(&bundle, "{\"nodes\":[]}", 12, &error), PACKRT_WRONG_FILE, "bundle");
  FAILS(packrt_bundle_open(&bundle, NULL, 0, &error), PACKRT_WRONG_FILE, "bundle");
  memcpy(arena + 1, kept_bundle, 64);
  FAILS(packrt_bundle_open(&bundle, arena + 1, 64, &error), PACKRT_MISMATCH, "multiple of 8");
}

int main(void) {
  kernels = packrt_ops_table(NULL);
  RUN(lists_its_stages);
  RUN(finds_networks_by_name);
  RUN(a_static_network_needs_an_exact_match);
  RUN(a_dynamic_network_takes_the_smallest_stage);
  RUN(pads_with_the_zero_point);
  RUN(checks_inputs_and_buffers);
  RUN(one_arena_suits_every_stage);
  RUN(weights_stay_in_the_bundle);
  RUN(refuses_every_truncation);
  RUN(refuses_a_newer_version_and_other_files);
  return failures != 0;
}
