// Opening a bundle, and loading a stage in place.
#include "bundle.h"

#include "../core/cpu.h"
#include "../core/error.h"
#include "packrt/identify.h"

const char *packrt_target(void) { return PACKRT_TARGET; }

static packrt_status damaged(const packrt_bundle *bundle, const void *where, packrt_error *error) {
  size_t offset = (size_t)((const uint8_t *)where - bundle->data);
  return PRT_FAIL_AT(error, PACKRT_MALFORMED, offset,
                     "the bundle is damaged: the record at byte %zu is not valid", offset);
}

packrt_bytes prt_part(const packrt_bundle *bundle, uint32_t stage, int part) {
  uint32_t index = prt_le32(prt_stage_at(bundle, stage)->parts[part]);
  if (index == PRT_NONE) return (packrt_bytes){NULL, 0};
  const prt_blob *blob = prt_blobs_of(bundle) + index;
  return (packrt_bytes){bundle->data + (size_t)prt_le64(blob->offset),
                        (size_t)prt_le64(blob->bytes)};
}

// The first record that is not valid, or NULL. Blobs come in order, and do not overlap.
static const void *check_directory(const packrt_bundle *bundle, size_t size) {
  const prt_bundle_header *header = prt_header_of(bundle);
  uint32_t blobs = prt_le32(header->blob_count);
  uint32_t stages = prt_le32(header->stage_count);
  size_t end = prt_add(prt_add(sizeof *header, prt_multiply(blobs, sizeof(prt_blob))),
                       prt_multiply(stages, sizeof(prt_stage)));
  if (end > size || header->target[sizeof header->target - 1]) return header;
  for (const prt_blob *blob = prt_blobs_of(bundle); blob < prt_blobs_of(bundle) + blobs; blob++) {
    size_t offset = prt_size(prt_le64(blob->offset));
    if (offset < end || offset % 8) return blob;
    end = prt_add(offset, prt_size(prt_le64(blob->bytes)));
    if (end > size) return blob;
  }
  for (uint32_t i = 0; i < stages; i++) {
    const prt_stage *stage = prt_stage_at(bundle, i);
    for (int part = 0; part < PRT_PARTS; part++) {
      if (stage->parts[part] != PRT_NONE && prt_le32(stage->parts[part]) >= blobs) return stage;
    }
    packrt_bytes name = prt_part(bundle, i, PRT_PART_NETWORK);
    if (!name.size || ((const char *)name.data)[name.size - 1] ||
        prt_le32(stage->flags) > PRT_STAGE_DYNAMIC)
      return stage;
  }
  return NULL;
}

packrt_status packrt_bundle_open(packrt_bundle *bundle, const void *data, size_t size,
                                 packrt_error *error) {
  static const uint8_t magic[8] = {0x89, 'P', 'R', 'T', '\r', '\n', 0x1A, '\n'};
  *bundle = (packrt_bundle){.target = ""};
  const prt_bundle_header *header = data;
  if (!data || size < sizeof magic || memcmp(data, magic, sizeof magic) != 0) {
    return PACKRT_FAIL(error, PACKRT_WRONG_FILE, "expected a packrt bundle, but this is %s",
                       packrt_identify(data, size));
  }
  size_t alignment = 8;
  size_t need = sizeof *header;
  if (size >= need && prt_is_aligned(data, alignment)) {
    uint32_t version = prt_le32(header->version);
    if (version < 1 || version > PRT_BUNDLE_VERSION) {
      return PRT_FAIL_SIZES(
          error, PACKRT_UNSUPPORTED, PRT_BUNDLE_VERSION, version,
          "the bundle has format version %u, and this packrt reads up to version %d",
          (unsigned)version, PRT_BUNDLE_VERSION);
    }
    need = prt_size(prt_le64(header->bytes));
    alignment = prt_le32(header->alignment);
  }
  if (size < need) {
    return PRT_FAIL_SIZES(error, PACKRT_TRUNCATED, need, size,
                          "the bundle is truncated: %zu bytes are needed and there are %zu", need,
                          size);
  }
  packrt_bundle opened = {.data = data};
  if (!prt_valid_alignment(alignment)) return damaged(&opened, header, error);
  if (!prt_is_aligned(data, alignment)) {
    return PACKRT_FAIL(error, PACKRT_MISMATCH,
                       "the bundle must be at an address that is a multiple of %zu", alignment);
  }
  const void *fault = check_directory(&opened, need);
  if (fault) return damaged(&opened, fault, error);
  *bundle = (packrt_bundle){
      .target = header->target, .stage_count = prt_le32(header->stage_count), .data = data};
  return PACKRT_OK;
}

uint32_t packrt_bundle_id(const packrt_bundle *bundle) {
  return bundle->data ? prt_le32(prt_header_of(bundle)->checksum) : 0;
}

bool packrt_bundle_stage(const packrt_bundle *bundle, uint32_t stage, packrt_stage_info *info) {
  if (stage >= bundle->stage_count) return false;
  *info = (packrt_stage_info){
      .network = prt_part(bundle, stage, PRT_PART_NETWORK).data,
      .dynamic = prt_stage_at(bundle, stage)->flags != 0,
      .kernel_module = prt_part(bundle, stage, PRT_PART_KERNEL_MODULE),
      .custom_module = prt_part(bundle, stage, PRT_PART_CUSTOM_MODULE),
      .graph_json = prt_part(bundle, stage, PRT_PART_GRAPH),
      .reference_inputs = prt_part(bundle, stage, PRT_PART_REFERENCE_INPUTS),
      .reference_outputs = prt_part(bundle, stage, PRT_PART_REFERENCE_OUTPUTS),
  };
  return true;
}

static const void *check_weights(const packrt_bundle *bundle, uint32_t stage, packrt_model *model) {
  packrt_bytes table = prt_part(bundle, stage, PRT_PART_WEIGHTS);
  if (table.size / sizeof(uint32_t) != model->counts[PACKRT_WEIGHTS])
    return prt_stage_at(bundle, stage);
  const prt_plan_index *indices = table.data;
  model->weight_blobs = indices;
  model->blobs = prt_blobs_of(bundle);
  model->bundle = bundle->data;
  for (uint32_t i = 0; i < model->counts[PACKRT_WEIGHTS]; i++) {
    uint32_t index = prt_le32(indices[i]);
    if (index >= prt_le32(prt_header_of(bundle)->blob_count) ||
        (size_t)prt_le64(prt_blobs_of(bundle)[index].bytes) !=
            prt_bytes_of(model, prt_tensor_at(model, prt_index_at(model, PACKRT_WEIGHTS, i))) ||
        !prt_is_aligned(prt_weight(model, i), model->alignment)) {
      return &indices[i];
    }
  }
  return NULL;
}

#ifdef PACKRT_HOSTED
static bool has_only_built_in_kernels(const packrt_bundle *bundle, uint32_t stage,
                                      const packrt_model *model) {
  static const char prefix[] = "packrt.";
  for (uint32_t i = 0; i < model->counts[PACKRT_FUNCTIONS]; i++) {
    const char *name = prt_string(model, prt_function_at(model, i)->name);
    if (strncmp(name, prefix, sizeof prefix - 1) != 0) return false;
  }
  return !prt_part(bundle, stage, PRT_PART_KERNEL_MODULE).size &&
         !prt_part(bundle, stage, PRT_PART_CUSTOM_MODULE).size;
}

// Only a host takes code from a bundle. Firmware runs the kernels that it was linked with.
static packrt_status check_target(const packrt_bundle *bundle, uint32_t stage,
                                  const packrt_model *model, packrt_error *error) {
  if (bundle->ignore_target || prt_same_text(bundle->target, "any") ||
      prt_same_text(bundle->target, packrt_target()) ||
      has_only_built_in_kernels(bundle, stage, model)) {
    return PACKRT_OK;
  }
  return PACKRT_FAIL(error, PACKRT_UNSUPPORTED, "the bundle is for %s, but this machine is %s",
                     bundle->target, packrt_target());
}
#endif

packrt_status packrt_bundle_load(const packrt_bundle *bundle, uint32_t stage, packrt_model *model,
                                 packrt_error *error) {
  memset(model, 0, sizeof *model);
  if (stage >= bundle->stage_count) {
    return PRT_FAIL_SIZES(error, PACKRT_NOT_FOUND, bundle->stage_count, stage,
                          "there is no stage %u; the bundle has %u", (unsigned)stage,
                          (unsigned)bundle->stage_count);
  }
  packrt_bytes plan = prt_part(bundle, stage, PRT_PART_PLAN);
  const void *fault =
      plan.data ? prt_plan_open(model, plan.data, plan.size) : prt_stage_at(bundle, stage);
  if (!fault) fault = check_weights(bundle, stage, model);
  if (fault) return damaged(bundle, fault, error);
#ifdef PACKRT_HOSTED
  PACKRT_TRY(check_target(bundle, stage, model, error));
#endif
  model->plan = plan.data;
  return PACKRT_OK;
}

size_t packrt_bundle_arena_bytes(const packrt_bundle *bundle,
                                 const packrt_executor_options *options) {
  size_t most = 0;
  for (uint32_t stage = 0; stage < bundle->stage_count; stage++) {
    packrt_model model;
    packrt_bundle_load(bundle, stage, &model, NULL);
    size_t bytes = packrt_executor_bytes(&model, options);
    if (bytes > most) most = bytes;
  }
  return most;
}
