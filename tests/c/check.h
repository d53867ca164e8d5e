// Checks that need no heap and no stdio. A failed check ends the function that it is in.
#ifndef CHECK_H
#define CHECK_H

#include <string.h>

#include "packrt/packrt.h"

extern packrt_error error;
extern int failures;

void test_print(const char *text);
void test_run(const char *name, void (*test)(void));
void test_fail(const char *file, int line);

// Whether the last message holds `text`. True in a build without messages.
bool says(const char *text);

#define RUN(test) test_run(#test, test)
#define CHECK(condition)             \
  do {                               \
    if (!(condition)) {              \
      test_fail(__FILE__, __LINE__); \
      return;                        \
    }                                \
  } while (0)
#define OK(call) CHECK((call) == PACKRT_OK)
#define FAILS(call, code, text) CHECK((call) == (code) && error.status == (code) && says(text))

#endif
