// A bundle's checksums.
#include "../core/error.h"
#include "bundle.h"

uint32_t prt_crc32(uint32_t crc, const void *data, size_t size) {
  static const uint32_t by_nibble[16] = {0x00000000, 0x1DB71064, 0x3B6E20C8, 0x26D930AC,
                                         0x76DC4190, 0x6B6B51F4, 0x4DB26158, 0x5005713C,
                                         0xEDB88320, 0xF00F9344, 0xD6D6A3E8, 0xCB61B38C,
                                         0x9B64C2B0, 0x86D3D2D4, 0xA00AE278, 0xBDBDF21C};
  crc = ~crc;
  for (const uint8_t *byte = data; size; size--) {
    crc ^= *byte++;
    crc = crc >> 4 ^ by_nibble[crc & 15];
    crc = crc >> 4 ^ by_nibble[crc & 15];
  }
  return ~crc;
}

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
