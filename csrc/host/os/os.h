// What the host layer needs from the system: clocks, aligned memory, files and threads.
// posix.c and windows.c give it. Every source in this folder compiles, to nothing if it is for
// another system.
#ifndef PRT_OS_H
#define PRT_OS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef _WIN32
#include <pthread.h>
#endif

// ---- Clocks that never go back ----

int64_t prt_os_nanoseconds(void);
// As cheap as the system allows, so it may move in steps of several.
int64_t prt_os_milliseconds(void);

// ---- Aligned memory, which `free` cannot take on every system ----

// NULL if out of memory. `alignment` is a power of two, and at least a pointer's size.
void *prt_os_allocate(size_t bytes, size_t alignment);
void prt_os_free(void *block);

// ---- Files, for reading. A failure is -1, false or NULL, and sets errno. ----

// Returns a descriptor. On Windows the path is UTF-8.
int prt_os_open(const char *path);
bool prt_os_measure(int descriptor, bool *is_regular, uint64_t *bytes);
// May read less than it is asked to. 0 at the end.
ptrdiff_t prt_os_read(int descriptor, void *buffer, size_t bytes);
// A file that was just opened, starting on a page. It outlives the descriptor, and the file's name.
void *prt_os_map(int descriptor, size_t bytes);
void prt_os_unmap(void *data, size_t bytes);
void prt_os_close(int descriptor);

// ---- Threads ----

typedef struct prt_os_thread {
  void (*run)(void *argument);
  void *argument;
#ifdef _WIN32
  void *handle;
#else
  pthread_t handle;
#endif
} prt_os_thread;

// The caller fills in `run` and `argument`, and keeps `thread` in place until it is joined.
bool prt_os_thread_start(prt_os_thread *thread);
void prt_os_thread_join(prt_os_thread *thread);
void prt_os_yield(void);

// Changes in the child of a fork, where the parent's threads are gone.
unsigned prt_os_fork_count(void);

// A lock, and a condition to wait for while holding it.
typedef struct prt_os_monitor {
#ifdef _WIN32
  // An SRWLOCK and a CONDITION_VARIABLE, without the macros that <windows.h> would bring.
  void *lock;
  void *changed;
#else
  pthread_mutex_t lock;
  pthread_cond_t changed;
#endif
} prt_os_monitor;

void prt_os_monitor_init(prt_os_monitor *monitor);
void prt_os_monitor_destroy(prt_os_monitor *monitor);
void prt_os_lock(prt_os_monitor *monitor);
void prt_os_unlock(prt_os_monitor *monitor);
// May return though nothing woke it.
void prt_os_wait(prt_os_monitor *monitor);
void prt_os_wake_all(prt_os_monitor *monitor);

#endif
