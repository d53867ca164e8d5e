#include "bundle_sealed.h"

#include "../core/error.h"
#include "bundle.h"

// Each step can be undone, so a change to any one word shows.
static uint32_t hash_of(const uint8_t *bundle, const uint32_t *seal) {
  uint32_t hash = 0;
  for (const uint32_t *part = seal; part < seal + PRT_SEAL_HASH; part += 2) {
    for (uint32_t at = part[0]; at < part[1]; at += sizeof(prt_plan_index)) {
      hash = (hash ^ prt_le32(*(const prt_plan_index *)(bundle + at))) * 0x9E3779B1U;
      hash ^= hash >> 15;
    }
  }
  return hash;
}

packrt_status prt_load_sealed(const uint8_t *bundle, const uint32_t *seal, packrt_model *model,
                              packrt_error *error) {
  const prt_bundle_header *header = (const prt_bundle_header *)bundle;
  if (!prt_is_aligned(bundle, 8) || hash_of(bundle, seal) != seal[PRT_SEAL_HASH] ||
      !prt_is_aligned(bundle, prt_le32(header->alignment))) {
    return PACKRT_FAIL(error, PACKRT_MALFORMED,
                       "the bundle is damaged or misaligned: it is not as it was exported");
  }
  model->plan = bundle + seal[PRT_SEALED_PLAN];
  prt_read_plan_header(model, model->plan);
  prt_plan_locate(model, model->plan);
  model->weight_blobs = bundle + seal[PRT_SEALED_WEIGHTS];
  model->blobs = header + 1;
  model->bundle = bundle;
  return PACKRT_OK;
}
