// cycles GRAPH PARAMS LIBRARY BUNDLE INPUT EXPECTED: opens, runs and closes sessions of each kind
// in turn, and fails if the process then holds more than it did.
#include <malloc.h>
#include <unistd.h>

#include "stress.h"

// The allocator's own caches vary a little. The smallest leak would come to several times this.
enum { WARM_UP = 100, CYCLES = 10000, SLACK_BYTES = 16 << 10 };

static size_t heap_bytes(void) {
  struct mallinfo2 facts = mallinfo2();
  return facts.uordblks + facts.hblkhd;
}

static int count_mappings(void) {
  int count = 0;
  FILE *file = fopen("/proc/self/maps", "r");
  REQUIRE(file);
  for (int c = getc(file); c != EOF; c = getc(file)) count += c == '\n';
  REQUIRE(fclose(file) == 0);
  return count;
}

static void cycle(char **paths, int count) {
  const packrt_session_options kinds[] = {
      {.graph = paths[0], .params = paths[1], .library = paths[2]},
      {.bundle = paths[3]},
      {.graph = paths[0], .params = paths[1], .library = paths[2], .threads = 2},
  };
  const packrt_session_options swapped = {.graph = paths[1], .library = paths[2], .threads = 2};
  for (int i = 0; i < count; i++) {
    packrt_session *session;
    REQUIRE(packrt_session_open(&session, &kinds[i % 3], NULL) == PACKRT_OK);
    run_and_compare(packrt_session_executor(session));
    packrt_session_close(session);
    if (i % 4 == 0) REQUIRE(packrt_session_open(&session, &swapped, NULL) != PACKRT_OK);
  }
}

int main(int argc, char **argv) {
  REQUIRE(argc == 7);
  read_tensor(&input, argv[5]);
  read_tensor(&expected, argv[6]);
  int threads = count_entries("/proc/self/task");
  int descriptors = count_entries("/proc/self/fd");
  cycle(argv + 1, WARM_UP);
  int mappings = count_mappings();
  size_t bytes = heap_bytes();
  cycle(argv + 1, CYCLES);
  REQUIRE(heap_bytes() <= bytes + SLACK_BYTES);
  REQUIRE(count_mappings() <= mappings);
  REQUIRE(count_entries("/proc/self/fd") == descriptors);
  // A thread that was joined stays listed for a moment.
  for (int i = 0; i < 1000 && count_entries("/proc/self/task") > threads; i++) usleep(10000);
  REQUIRE(count_entries("/proc/self/task") == threads);
  return 0;
}
