// Linux and macOS.
#include "os.h"

#ifndef _WIN32

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// The coarse clock is a read of memory, where the fine one would cost as much as a small node.
#ifndef CLOCK_MONOTONIC_COARSE
#define CLOCK_MONOTONIC_COARSE CLOCK_MONOTONIC
#endif

int64_t prt_os_nanoseconds(void) {
  struct timespec now;
#ifdef __APPLE__
  // The other one counts only microseconds.
  clock_gettime(CLOCK_MONOTONIC_RAW, &now);
#else
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t prt_os_milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void *prt_os_allocate(size_t bytes, size_t alignment) {
  void *block;
  return posix_memalign(&block, alignment, bytes) == 0 ? block : NULL;
}

void prt_os_free(void *block) { free(block); }

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
int prt_os_open(const char *path) { return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); }

bool prt_os_measure(int descriptor, bool *is_regular, uint64_t *bytes) {
  struct stat facts;
  if (fstat(descriptor, &facts) != 0) return false;
  *is_regular = S_ISREG(facts.st_mode);
  *bytes = (uint64_t)facts.st_size;
  return true;
}

ptrdiff_t prt_os_read(int descriptor, void *buffer, size_t bytes) {
  return read(descriptor, buffer, bytes < INT_MAX ? bytes : INT_MAX);
}

void *prt_os_map(int descriptor, size_t bytes) {
  void *data = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
  return data == MAP_FAILED ? NULL : data;
}

void prt_os_unmap(void *data, size_t bytes) { munmap(data, bytes); }
void prt_os_close(int descriptor) { close(descriptor); }

static void *enter_thread(void *argument) {
  prt_os_thread *thread = argument;
  thread->run(thread->argument);
  return NULL;
}

static atomic_uint forks;

static void count_fork(void) { atomic_fetch_add(&forks, 1); }
static void watch_forks(void) { pthread_atfork(NULL, NULL, count_fork); }

unsigned prt_os_fork_count(void) { return atomic_load(&forks); }

bool prt_os_thread_start(prt_os_thread *thread) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  // Signals belong to the program's own threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  bool started = pthread_create(&thread->handle, NULL, enter_thread, thread) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return started;
}

void prt_os_thread_join(prt_os_thread *thread) { pthread_join(thread->handle, NULL); }
void prt_os_yield(void) { sched_yield(); }

void prt_os_monitor_init(prt_os_monitor *monitor) {
  pthread_mutex_init(&monitor->lock, NULL);
  pthread_cond_init(&monitor->changed, NULL);
}

void prt_os_monitor_destroy(prt_os_monitor *monitor) {
  pthread_cond_destroy(&monitor->changed);
  pthread_mutex_destroy(&monitor->lock);
}

void prt_os_lock(prt_os_monitor *monitor) { pthread_mutex_lock(&monitor->lock); }
void prt_os_unlock(prt_os_monitor *monitor) { pthread_mutex_unlock(&monitor->lock); }
void prt_os_wait(prt_os_monitor *monitor) { pthread_cond_wait(&monitor->changed, &monitor->lock); }
void prt_os_wake_all(prt_os_monitor *monitor) { pthread_cond_broadcast(&monitor->changed); }

#endif
