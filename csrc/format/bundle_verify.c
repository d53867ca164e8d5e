// A bundle's checksums.
#include "../core/error.h"
#include "bundle.h"

static packrt_status check(const packrt_bundle *bundle, size_t offset, size_t size, uint32_t stored,
                           packrt_error *error) {
  uint32_t found = prt_crc32(0, bundle->data + offset, size);
  if (found == prt_le32(stored)) return PACKRT_OK;
  (void)PRT_FAIL_SIZES(error, PACKRT_MALFORMED, prt_le32(stored), found,
                       "the bundle is damaged: the %zu bytes from byte %zu fail their checksum",
                       size, offset);
  PRT_SET(error, offset, offset);
  return PACKRT_MALFORMED;
}

packrt_status packrt_bundle_verify(const packrt_bundle *bundle, packrt_error *error) {
  if (!bundle->data) return PACKRT_FAIL(error, PACKRT_NOT_READY, "the bundle did not open");
  const prt_bundle_header *header = prt_header_of(bundle);
  const size_t start = offsetof(prt_bundle_header, bytes);
  size_t at = (size_t)((const uint8_t *)prt_stage_at(bundle, bundle->stage_count) - bundle->data);
  PACKRT_TRY(check(bundle, start, at - start, header->checksum, error));
  for (uint32_t i = 0; i < prt_le32(header->blob_count); i++) {
    const prt_blob *blob = prt_blobs_of(bundle) + i;
    for (; at < (size_t)prt_le64(blob->offset); at++) {
      if (bundle->data[at])
        return PACKRT_FAIL(error, PACKRT_MALFORMED,
                           "the bundle is damaged: the padding at byte %zu is not zero", at);
    }
    PACKRT_TRY(check(bundle, at, (size_t)prt_le64(blob->bytes), blob->checksum, error));
    at += (size_t)prt_le64(blob->bytes);
  }
  return PACKRT_OK;
}
