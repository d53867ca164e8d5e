// What the programs that the tests of leaks and races build have in common.
#ifndef STRESS_H
#define STRESS_H

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "packrt/host.h"

#define REQUIRE(condition)                                                  \
  do {                                                                      \
    if (!(condition)) {                                                     \
      (void)fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
      _Exit(1);                                                             \
    }                                                                       \
  } while (0)

typedef struct tensor_file {
  size_t size;
  char data[1 << 20];
} tensor_file;

static tensor_file input;
static tensor_file expected;

static inline void read_tensor(tensor_file *tensor, const char *path) {
  FILE *file = fopen(path, "rb");
  REQUIRE(file);
  tensor->size = fread(tensor->data, 1, sizeof tensor->data, file);
  REQUIRE(tensor->size && feof(file) && fclose(file) == 0);
}

static inline void run_and_compare(packrt_executor *executor) {
  packrt_tensor output;
  REQUIRE(packrt_set_input(executor, 0, input.data, input.size, NULL) == PACKRT_OK);
  REQUIRE(packrt_run(executor, NULL) == PACKRT_OK);
  REQUIRE(packrt_get_output(executor, 0, &output, NULL) == PACKRT_OK);
  REQUIRE(memcmp(output.data, expected.data, expected.size) == 0);
}

static inline int count_entries(const char *path) {
  int count = 0;
  DIR *folder = opendir(path);
  REQUIRE(folder);
  while (readdir(folder)) count++;
  closedir(folder);
  return count;
}

#endif
