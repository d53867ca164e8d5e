#include <stdio.h>

#include "check.h"

void test_print(const char *text) {
  (void)fputs(text, stdout);
  (void)fflush(stdout);
}
