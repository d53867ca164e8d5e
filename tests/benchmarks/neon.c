// neon BUNDLE: runs a model twice, from standard input to standard output. The second run lies
// between two calls of mark_trace.
#include <stdio.h>

#include "packrt/host.h"

__attribute__((noinline)) static void mark_trace(void) { __asm__ volatile(""); }

static bool run(packrt_executor *executor, bool marked, packrt_error *error) {
  packrt_tensor input;
  if (packrt_input_buffer(executor, 0, &input, error)) return false;
  if (fread(input.data, packrt_tensor_bytes(&input), 1, stdin) != 1) return false;
  if (marked) mark_trace();
  packrt_status status = packrt_run(executor, error);
  if (marked) mark_trace();
  packrt_tensor output;
  return !status && !packrt_get_output(executor, 0, &output, error) &&
         fwrite(output.data, packrt_tensor_bytes(&output), 1, stdout) == 1;
}

int main(int argc, char **argv) {
  char message[256];
  packrt_error error = packrt_error_init(message, sizeof message);
  packrt_session *session = NULL;
  bool done =
      argc == 2 &&
      !packrt_session_open(
          &session, &(packrt_session_options){.bundle = argv[1], .skip_checksums = true}, &error) &&
      run(packrt_session_executor(session), false, &error) &&
      run(packrt_session_executor(session), true, &error);
  if (session) packrt_session_close(session);
  if (!done) (void)fprintf(stderr, "the model did not run: %s\n", message);
  return !done;
}
