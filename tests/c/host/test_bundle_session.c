// A session that moves between the stages of a bundle file.
#include <stdlib.h>
#include <unistd.h>

#include "kept_bundle.h"
#include "packrt/host.h"

static packrt_session *session;
static packrt_trimmed output;
static uint8_t result[32 * 16];

// Opens a file of the bundle's first `size` bytes, with the last one changed by `damage`.
static packrt_status open_copy(packrt_session_options options, size_t size, uint8_t damage) {
  char path[] = "bundle-XXXXXX";
  int file = mkstemp(path);
  uint8_t last = kept_bundle[size - 1] ^ damage;
  if (file < 0 || write(file, kept_bundle, size - 1) < 0 || write(file, &last, 1) < 0) abort();
  close(file);
  packrt_session_close(session);
  options.bundle = path;
  packrt_status status = packrt_session_open(&session, &options, &error);
  unlink(path);
  return status;
}

static packrt_status open_network(const char *network) {
  return open_copy((packrt_session_options){.network = network}, kept_bundle_size, 0);
}

static packrt_status infer(const char *network, const packrt_tensor *input) {
  memset(result, 0, sizeof result);
  PACKRT_TRY(packrt_session_set_inputs(session, network, input, 1, &error));
  PACKRT_TRY(packrt_run(packrt_session_executor(session), &error));
  return packrt_session_read_output(session, input, 0, result, sizeof result, &output, &error);
}

static bool scored(int64_t batch, int64_t stage_batch) {
  packrt_tensor whole;
  return packrt_get_output(packrt_session_executor(session), 0, &whole, &error) == PACKRT_OK &&
         whole.shape[0] == stage_batch && output.shape[0] == batch &&
         memcmp(result, recorded_output(DIGITS_4), (size_t)batch * SCORE_BYTES) == 0;
}

static void moves_between_stages_and_networks(void) {
  OK(open_network("digits"));
  OK(infer(NULL, images(4)));
  CHECK(scored(4, 4));
  OK(infer("upsampler", upsampler_input()));
  CHECK(memcmp(result, recorded_output(UPSAMPLER), sizeof result) == 0);
  OK(infer("digits_dynamic", images(3)));
  CHECK(scored(3, 4));
  OK(infer(NULL, images(1)));
  CHECK(scored(1, 1));
  OK(infer(NULL, images(2)));
  CHECK(scored(2, 4));
}

static void stays_where_it_was_after_a_refusal(void) {
  OK(open_network("digits"));
  FAILS(infer(NULL, images(2)), PACKRT_MISMATCH, "no stage of 'digits'");
  FAILS(infer("letters", images(1)), PACKRT_NOT_FOUND, "'letters'");
  FAILS(infer("upsampler", images(1)), PACKRT_MISMATCH, "no stage of 'upsampler'");
  OK(infer(NULL, images(1)));
  CHECK(scored(1, 1));
}

static void refuses_what_it_cannot_open(void) {
  packrt_session_options options = {.network = "digits"};
  FAILS(open_network(NULL), PACKRT_NOT_FOUND, "name a network");
  FAILS(open_copy(options, kept_bundle_size - 1, 0), PACKRT_TRUNCATED, "(in 'bundle-");
  CHECK(!session);
  FAILS(infer(NULL, images(1)), PACKRT_NOT_READY, "did not open");
  FAILS(open_copy(options, kept_bundle_size, 1), PACKRT_MALFORMED, "checksum");
  options.skip_checksums = true;
  OK(open_copy(options, kept_bundle_size, 1));
}

int main(void) {
  RUN(moves_between_stages_and_networks);
  RUN(stays_where_it_was_after_a_refusal);
  RUN(refuses_what_it_cannot_open);
  packrt_session_close(session);
  return failures != 0;
}
