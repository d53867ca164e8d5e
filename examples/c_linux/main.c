// Loads a model from paths and runs it. Usage: c_linux GRAPH PARAMS LIBRARY
#include <stdio.h>

#include "packrt/host.h"

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  // A vertical stroke: the digit 1.
  float image[8][8] = {{0}};
  for (int row = 0; row < 8; row++) image[row][3] = image[row][4] = 1;

  char text[512];
  packrt_error error = packrt_error_init(text, sizeof text);
  packrt_session_options files = {.graph = argv[1], .params = argv[2], .library = argv[3]};
  packrt_session *session;
  packrt_tensor scores;
  bool failed = packrt_session_open(&session, &files, &error);
  packrt_executor *executor = packrt_session_executor(session);
  failed = failed || packrt_set_input_named(executor, "image", image, sizeof image, &error) ||
           packrt_run(executor, &error) || packrt_get_output(executor, 0, &scores, &error);
  if (failed) (void)fprintf(stderr, "%s\n", text);
  for (size_t i = 0; !failed && i < packrt_tensor_elements(&scores); i++) {
    printf("%zu: %.3f\n", i, ((const float *)scores.data)[i]);
  }
  packrt_session_close(session);
  return failed;
}
