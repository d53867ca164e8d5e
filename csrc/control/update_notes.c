// Reading what an accepted update carries beside its plan.
#include "update_notes.h"

#include "../format/bundle.h"

enum { DIGITS_IN_A_WORD = 8 };

bool prt_read_note(const packrt_bundle *bundle, uint32_t stage, uint32_t index, uint32_t *word) {
  static const char opening[] = "{\"device\":\"";
  const packrt_bytes metadata = prt_part(bundle, stage, PRT_PART_METADATA);
  const size_t first = sizeof opening - 1 + (size_t)index * DIGITS_IN_A_WORD;
  if (!prt_within(first, DIGITS_IN_A_WORD, metadata.size) ||
      memcmp(metadata.data, opening, sizeof opening - 1) != 0)
    return false;
  *word = 0;
  for (size_t i = first; i < first + DIGITS_IN_A_WORD; i++) {
    const uint32_t digit = ((const uint8_t *)metadata.data)[i];
    if (digit - '0' > 9 && digit - 'a' > 5) return false;
    *word = *word << 4 | (digit <= '9' ? digit - '0' : digit - 'a' + 10);
  }
  return true;
}

bool prt_read_quantization(const packrt_bundle *bundle, uint32_t stage, uint32_t port,
                           packrt_quantization *quantization) {
  uint32_t scale;
  uint32_t zero_point;
  if (!prt_read_note(bundle, stage, PRT_NOTE_PORTS + 2 * port, &scale) ||
      !prt_read_note(bundle, stage, PRT_NOTE_PORTS + 2 * port + 1, &zero_point))
    return false;
  memcpy(&quantization->scale, &scale, sizeof scale);
  memcpy(&quantization->zero_point, &zero_point, sizeof zero_point);
  return true;
}

// Networks may share a plan, but the stages of one network cannot.
static uint32_t stage_holding(const packrt_bundle *bundle, const packrt_model *model,
                              const char *network) {
  uint32_t stage = 0;
  while (stage + 1 < prt_le32(prt_header_of(bundle)->stage_count) &&
         (prt_part(bundle, stage, PRT_PART_PLAN).data != model->plan ||
          !prt_same_text(prt_part(bundle, stage, PRT_PART_NETWORK).data, network)))
    stage++;
  return stage;
}

packrt_quantization prt_updated_quantization(const packrt_model *model, const char *network,
                                             uint32_t port, packrt_quantization built_in) {
  const packrt_bundle bundle = {.data = model->bundle};
  // It was there when the update was accepted.
  (void)prt_read_quantization(&bundle, stage_holding(&bundle, model, network), port, &built_in);
  return built_in;
}

prt_samples prt_updated_samples(const packrt_model *model, const char *network) {
  const packrt_bundle bundle = {.data = model->bundle};
  const uint32_t stage = stage_holding(&bundle, model, network);
  return (prt_samples){prt_part(&bundle, stage, PRT_PART_REFERENCE_INPUTS),
                       prt_part(&bundle, stage, PRT_PART_REFERENCE_OUTPUTS)};
}
