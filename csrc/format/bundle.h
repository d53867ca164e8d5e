// A bundle's records, as docs/bundle-format.md lays them out. Little-endian.
#ifndef PRT_BUNDLE_H
#define PRT_BUNDLE_H

#include "../core/plan.h"
#include "packrt/bundle.h"

// The latest version, which only a bundle with variables or loops has.
enum { PRT_BUNDLE_VERSION = 2, PRT_STAGE_DYNAMIC = 1 };

// The blob records follow it, and then the stage records.
typedef struct PRT_RECORD prt_bundle_header {
  uint8_t magic[8];
  uint32_t version;
  uint32_t checksum;  // of the rest of the header and the records
  uint64_t bytes;
  uint32_t alignment;
  uint32_t blob_count;
  uint32_t stage_count;
  uint32_t reserved;
  char target[24];
} prt_bundle_header;

// A stage's parts, each the index of a blob or PRT_NONE.
enum {
  PRT_PART_NETWORK,
  PRT_PART_PLAN,
  PRT_PART_WEIGHTS,
  PRT_PART_AXES,
  PRT_PART_METADATA,
  PRT_PART_GRAPH,
  PRT_PART_KERNEL_MODULE,
  PRT_PART_CUSTOM_MODULE,
  PRT_PART_REFERENCE_INPUTS,
  PRT_PART_REFERENCE_OUTPUTS,
  PRT_PART_SIGNATURE,
  PRT_PARTS
};

typedef struct PRT_RECORD prt_stage {
  uint32_t flags;
  uint32_t parts[PRT_PARTS];
} prt_stage;

typedef struct PRT_RECORD prt_dynamic_axis {
  uint32_t port;  // counts the inputs, then the outputs
  uint8_t axis;
  uint8_t symbol;  // axes with one symbol vary together
  uint8_t fill;    // the byte that pads an input
  uint8_t reserved;
} prt_dynamic_axis;

static inline const prt_bundle_header *prt_header_of(const packrt_bundle *bundle) {
  return (const prt_bundle_header *)bundle->data;
}

static inline const prt_blob *prt_blobs_of(const packrt_bundle *bundle) {
  return (const prt_blob *)(prt_header_of(bundle) + 1);
}

static inline const prt_stage *prt_stage_at(const packrt_bundle *bundle, uint32_t stage) {
  return (const prt_stage *)(prt_blobs_of(bundle) + prt_le32(prt_header_of(bundle)->blob_count)) +
         stage;
}

packrt_bytes prt_part(const packrt_bundle *bundle, uint32_t stage, int part);

// The CRC-32 of zlib. Start with 0.
uint32_t prt_crc32(uint32_t crc, const void *data, size_t size);

#endif
