// Edited copies of a bundle, which need more RAM than a board has. docs/bundle-format.md gives the
// offsets.
#include <stdlib.h>

#include "../../../csrc/host/os/os.h"
#include "kept_bundle.h"
#include "packrt/ops.h"

enum { SIZE = 16, ALIGNMENT = 24, BLOB_COUNT = 28, STAGE_COUNT = 32, TARGET = 40, BLOBS = 64 };
enum { BLOB_RECORD = 24, STAGE_RECORD = 48, PLAN_HEADER = 56, ARENA_RECORD = 24 };
enum { FLAGS, NETWORK, PLAN, WEIGHTS };

static uint8_t *copy;
static packrt_bundle bundle;
static packrt_model model;

static size_t u32_at(size_t at) {
  const uint8_t *b = kept_bundle + at;
  return b[0] | (size_t)b[1] << 8 | (size_t)b[2] << 16 | (size_t)b[3] << 24;
}

static size_t first_stage(int field) {
  return BLOBS + BLOB_RECORD * u32_at(BLOB_COUNT) + 4 * (size_t)field;
}

static size_t blob_record(int part) { return BLOBS + BLOB_RECORD * u32_at(first_stage(part)); }

static packrt_status load_copy(void) {
  PACKRT_TRY(packrt_bundle_open(&bundle, copy, kept_bundle_size, &error));
  return packrt_bundle_load(&bundle, 0, &model, &error);
}

static void restore(void) { memcpy(copy, kept_bundle, kept_bundle_size); }

static void refuses_another_target(void) {
  restore();
  memcpy(copy + TARGET, "cortex-m99", 11);
  OK(load_copy());  // built-in kernels run anywhere
  for (size_t i = 0; i + 7 <= kept_bundle_size; i++) {
    if (memcmp(copy + i, "packrt.", 7) == 0) copy[i] = 'P';
  }
  FAILS(load_copy(), PACKRT_UNSUPPORTED, "is for cortex-m99");
  CHECK(says(packrt_target()) && packrt_bundle_arena_bytes(&bundle, NULL) == SIZE_MAX);
  uint32_t stage;
  FAILS(packrt_bundle_select(&bundle, "digits", images(1), 1, &stage, &error), PACKRT_UNSUPPORTED,
        "cortex-m99");
  bundle.ignore_target = true;
  OK(packrt_bundle_load(&bundle, 0, &model, &error));
  memcpy(copy + TARGET, packrt_target(), strlen(packrt_target()) + 1);
  OK(load_copy());
}

static void names_the_damaged_record(void) {
  const size_t plan = u32_at(blob_record(PLAN));
  const size_t weights = u32_at(blob_record(WEIGHTS));
  const size_t tensor = plan + PLAN_HEADER + ARENA_RECORD;
  const size_t node = tensor + 32 * u32_at(plan + 20);
  const struct {
    size_t record, field;
    uint32_t value;
  } edits[] = {
      {0, SIZE, 64},
      {0, ALIGNMENT, 24},
      {0, BLOB_COUNT, UINT32_MAX},
      {0, STAGE_COUNT, UINT32_MAX},
      {0, TARGET + 20, UINT32_MAX},
      {BLOBS, 0, 8},
      {BLOBS, 4, 1},
      {BLOBS, 12, UINT32_MAX},
      {BLOBS + BLOB_RECORD, 0, (uint32_t)u32_at(BLOBS)},
      {first_stage(FLAGS), 0, 2},
      {first_stage(FLAGS), 4 * NETWORK, UINT32_MAX},
      {first_stage(FLAGS), 4 * PLAN, UINT32_MAX},
      {first_stage(FLAGS), 4 * PLAN, (uint32_t)u32_at(BLOB_COUNT)},
      {first_stage(FLAGS), 4 * WEIGHTS, UINT32_MAX},
      {weights, 0, UINT32_MAX},
      {weights, 0, (uint32_t)u32_at(first_stage(PLAN))},
      {plan, 0, 3},
      {plan, 20, UINT32_MAX},
      {tensor, 4, UINT32_MAX},
      {tensor, 8, UINT32_MAX},
      {tensor, 24, 1U << 30},
      {node, 4, 1000},
      {node, 8, 1},
      {node, 16, 1U << 30},
  };
  for (size_t i = 0; i < sizeof edits / sizeof *edits; i++) {
    restore();
    uint8_t *field = copy + edits[i].record + edits[i].field;
    for (int byte = 0; byte < 4; byte++) field[byte] = (uint8_t)(edits[i].value >> 8 * byte);
    FAILS(load_copy(), PACKRT_MALFORMED, "damaged");
    CHECK(error.offset == edits[i].record);
  }
}

static void checksums_notice_damage_anywhere(void) {
  restore();
  const size_t directory = first_stage(FLAGS) + STAGES * STAGE_RECORD;
  for (size_t at = 0; at < kept_bundle_size; at += at < directory ? 1 : 211) {
    copy[at] ^= 1;
    CHECK(packrt_bundle_open(&bundle, copy, kept_bundle_size, NULL) != PACKRT_OK ||
          packrt_bundle_verify(&bundle, NULL) == PACKRT_MALFORMED);
    copy[at] ^= 1;
  }
  copy[kept_bundle_size - 1] ^= 1;
  OK(load_copy());
  FAILS(packrt_bundle_verify(&bundle, &error), PACKRT_MALFORMED, "checksum");
}

// The arena is as small as it may be, so that a sanitizer sees any access beyond it.
static bool copy_runs(void) {
  packrt_table kernels = packrt_ops_table(NULL);
  packrt_executor_options options = {.functions = &kernels};
  if (load_copy() != PACKRT_OK) return false;
  size_t bytes = packrt_executor_bytes(&model, &options);
  if (bytes > 1 << 20) return false;
  void *arena = malloc(bytes);
  packrt_executor executor;
  bool ran = packrt_executor_init(&executor, &model, &options, arena, bytes, &error) == PACKRT_OK &&
             packrt_bundle_set_inputs(&bundle, 0, &executor, images(1), 1, &error) == PACKRT_OK &&
             packrt_run(&executor, &error) == PACKRT_OK;
  free(arena);
  return ran;
}

static void skipping_checksums_is_memory_safe(void) {
  restore();
  size_t ran = 0, refused = 0;
  const size_t end = u32_at(blob_record(PLAN)) + u32_at(blob_record(PLAN) + 8);
  for (size_t at = 0; at < end; at++) {
    copy[at] ^= (uint8_t)(1 << at % 7);
    ++*(copy_runs() ? &ran : &refused);
    copy[at] = kept_bundle[at];
  }
  CHECK(ran && refused && copy_runs());
}

int main(void) {
  copy = prt_os_allocate(kept_bundle_size, 128);
  if (!copy) return 1;
  RUN(refuses_another_target);
  RUN(names_the_damaged_record);
  RUN(checksums_notice_damage_anywhere);
  RUN(skipping_checksums_is_memory_safe);
  prt_os_free(copy);
  return failures != 0;
}
