// Sessions that run the stages of a bundle.
#include "../core/error.h"
#include "session.h"

packrt_status packrt_session_set_inputs(packrt_session *session, const char *network,
                                        const packrt_tensor *inputs, size_t count,
                                        packrt_error *error) {
  if (!session || session->executor.running)
    return PACKRT_FAIL(error, PACKRT_NOT_READY, "the session did not open, or is running");
  if (session->bundle.stage_count) {
    packrt_stage_info current;
    packrt_bundle_stage(&session->bundle, session->stage, &current);
    uint32_t stage;
    PACKRT_TRY(packrt_bundle_select(&session->bundle, network ? network : current.network, inputs,
                                    count, &stage, error));
    if (stage != session->stage || !session->executor.model)
      PACKRT_TRY(prt_session_enter_stage(session, stage, error));
  } else if (network) {
    return PACKRT_FAIL(error, PACKRT_NOT_FOUND, "only a bundle has networks by name");
  }
  return packrt_bundle_set_inputs(&session->bundle, session->stage, &session->executor, inputs,
                                  count, error);
}

packrt_status packrt_session_read_output(packrt_session *session, const packrt_tensor *inputs,
                                         uint32_t index, void *buffer, size_t size,
                                         packrt_trimmed *output, packrt_error *error) {
  if (!session) return PACKRT_FAIL(error, PACKRT_NOT_READY, "the session did not open");
  return packrt_bundle_read_output(&session->bundle, session->stage, &session->executor, inputs,
                                   index, buffer, size, output, error);
}
