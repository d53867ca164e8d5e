#include "check.h"

static char message[256];
packrt_error error;
int failures;

void test_run(const char *name, void (*test)(void)) {
  int before = failures;
  error = packrt_error_init(message, sizeof message);
  test();
  test_print(failures == before ? "ok " : "FAILED ");
  test_print(name);
  test_print("\n");
}

void test_fail(const char *file, int line) {
  char text[40];
  packrt_error place = packrt_error_init(text, sizeof text);
  packrt_error_append(&place, ":%d: failed; last message: ", line);
  test_print(file);
  test_print(text);
  test_print(message);
  test_print("\n");
  failures++;
}

bool says(const char *text) {
#ifdef PACKRT_NO_MESSAGES
  (void)text;
  return true;
#else
  return strstr(message, text) != NULL;
#endif
}
