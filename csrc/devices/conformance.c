// The test that a vendor runs on a driver. It needs 2 KB of the device's memory, and no heap.
#include "devices.h"

enum { BLOCKS = 2, BLOCK_BYTES = 259, MOST_ALIGNMENT = 256, REUSES = 64 };

typedef struct trial {
  const packrt_driver *driver;
  packrt_error *error;
  uintptr_t blocks[BLOCKS];
  int held;
  uint8_t sent[BLOCKS][BLOCK_BYTES];
  uint8_t received[BLOCK_BYTES];
} trial;

static packrt_status broken(const trial *t, const char *rule) {
  return PACKRT_FAIL(t->error, PACKRT_MISMATCH, "the driver breaks a rule: %s", rule);
}

static void release_all(trial *t) {
  while (t->held) t->driver->release(t->driver->context, t->blocks[--t->held]);
}

static packrt_status take(trial *t, size_t bytes, size_t alignment, packrt_error *error) {
  PACKRT_TRY(t->driver->alloc(t->driver->context, bytes, alignment, &t->blocks[t->held], error));
  t->held++;
  return PACKRT_OK;
}

static packrt_status check_blocks(trial *t, size_t alignment) {
  release_all(t);
  for (int i = 0; i < BLOCKS; i++) {
    PACKRT_TRY(take(t, BLOCK_BYTES, alignment, t->error));
    if (t->blocks[i] % alignment) return broken(t, "alloc must honour the alignment");
  }
  if (t->blocks[0] - t->blocks[1] < BLOCK_BYTES || t->blocks[1] - t->blocks[0] < BLOCK_BYTES)
    return broken(t, "blocks must not overlap");
  return PACKRT_OK;
}

// Reads part of a block into a buffer whose every byte is wrong beforehand.
static packrt_status expect(trial *t, int block, size_t start, size_t bytes, const char *rule) {
  for (size_t i = 0; i < BLOCK_BYTES; i++) t->received[i] = (uint8_t)~t->sent[block][i];
  PACKRT_TRY(
      prt_download(t->driver, t->received + start, t->blocks[block] + start, bytes, t->error));
  for (size_t i = 0; i < BLOCK_BYTES; i++) {
    bool asked = i >= start && i < start + bytes;
    if (t->received[i] != (uint8_t)(asked ? t->sent[block][i] : ~t->sent[block][i]))
      return broken(t, asked ? rule : "copy_out must write only the bytes asked for");
  }
  return PACKRT_OK;
}

static packrt_status check_copies(trial *t, size_t seed) {
  const packrt_driver *driver = t->driver;
  for (size_t block = 0; block < BLOCKS; block++) {
    for (size_t i = 0; i < BLOCK_BYTES; i++)
      t->sent[block][i] = (uint8_t)(i * 7 + i / 256 + block * 101 + seed);
    PACKRT_TRY(prt_upload(driver, t->blocks[block], t->sent[block], BLOCK_BYTES, t->error));
  }
  for (int block = 0; block < BLOCKS; block++)
    PACKRT_TRY(
        expect(t, block, 0, BLOCK_BYTES, "after sync, copy_out must give what copy_in sent"));
  for (size_t start = 1; start < BLOCK_BYTES / 2; start = 2 * start + 1) {
    for (size_t i = start; i < 2 * start; i++) t->sent[0][i]++;
    PACKRT_TRY(prt_upload(driver, t->blocks[0] + start, t->sent[0] + start, start, t->error));
    PACKRT_TRY(expect(t, 0, 0, BLOCK_BYTES, "copy_in must take any offset and size"));
    PACKRT_TRY(expect(t, 0, start, start, "copy_out must take any offset and size"));
  }
  for (size_t i = 0; i < BLOCK_BYTES; i++) t->sent[1][i]++;
  PACKRT_TRY(driver->copy_in(driver->context, t->blocks[1], t->sent[0], BLOCK_BYTES, t->error));
  PACKRT_TRY(driver->copy_in(driver->context, t->blocks[1], t->sent[1], BLOCK_BYTES, t->error));
  return expect(t, 1, 0, BLOCK_BYTES, "queued copies must take effect in order");
}

static packrt_status check_limits(trial *t) {
  packrt_error ignored = {0};
  release_all(t);
  if (take(t, SIZE_MAX / 2, 8, &ignored) == PACKRT_OK)
    return broken(t, "alloc must refuse more than the device has");
  size_t bytes = (size_t)1 << 24;
  while (bytes > BLOCK_BYTES && take(t, bytes, 8, &ignored) != PACKRT_OK) bytes /= 2;
  for (int i = 0; i < REUSES; i++) {
    release_all(t);
    if (take(t, bytes, 8, &ignored) != PACKRT_OK)
      return broken(t, "release must give the memory back");
  }
  return PACKRT_OK;
}

static packrt_status check_all(trial *t) {
  for (size_t alignment = 8; alignment <= MOST_ALIGNMENT; alignment *= 2) {
    PACKRT_TRY(check_blocks(t, alignment));
    PACKRT_TRY(check_copies(t, alignment / 8));
  }
  PACKRT_TRY(t->driver->sync(t->driver->context, t->error));
  return check_limits(t);
}

packrt_status packrt_check_driver(const packrt_driver *driver, packrt_error *error) {
  PACKRT_TRY(prt_check_complete(driver, error));
  packrt_error ignored = {0};
  trial t = {.driver = driver, .error = error ? error : &ignored};
  t.error->status = PACKRT_OK;
  packrt_status status = check_all(&t);
  // The queue must not keep pointers into `t`.
  driver->sync(driver->context, &ignored);
  release_all(&t);
  return status == PACKRT_OK ? status : prt_complete_error(error, status);
}
