// Windows. Files go through the C library's descriptors, so that a failure is an errno here too.
#include "os.h"

#ifdef _WIN32

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <limits.h>
#include <malloc.h>
#include <process.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <windows.h>

enum { PAGE_BYTES = 4096, BILLION = 1000000000 };

_Static_assert(sizeof(SRWLOCK) == sizeof(void *) && sizeof(CONDITION_VARIABLE) == sizeof(void *),
               "prt_os_monitor holds each as a pointer");

int64_t prt_os_nanoseconds(void) {
  LARGE_INTEGER ticks;
  LARGE_INTEGER per_second;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&per_second);
  // In two parts, since the whole product would overflow.
  return ticks.QuadPart / per_second.QuadPart * BILLION +
         ticks.QuadPart % per_second.QuadPart * BILLION / per_second.QuadPart;
}

// The tick count moves in steps of 16 ms, which is too coarse to tell a quick run from a slow one.
int64_t prt_os_milliseconds(void) { return prt_os_nanoseconds() / 1000000; }

void *prt_os_allocate(size_t bytes, size_t alignment) {
  return _aligned_malloc(bytes ? bytes : 1, alignment);
}

void prt_os_free(void *block) { _aligned_free(block); }

int prt_os_open(const char *path) {
  int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
  wchar_t *wide = length ? malloc((size_t)length * sizeof *wide) : NULL;
  if (!wide) {
    errno = length ? ENOMEM : EILSEQ;
    return -1;
  }
  MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, length);
  int descriptor = _wopen(wide, _O_RDONLY | _O_BINARY | _O_NOINHERIT);
  int code = errno;
  if (descriptor < 0 && code == EACCES) {
    DWORD attributes = GetFileAttributesW(wide);
    if (attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_DIRECTORY)
      code = EISDIR;
  }
  free(wide);
  errno = code;
  return descriptor;
}

bool prt_os_measure(int descriptor, bool *is_regular, uint64_t *bytes) {
  struct _stat64 facts;
  if (_fstat64(descriptor, &facts) != 0) return false;
  *is_regular = S_ISREG(facts.st_mode);
  *bytes = (uint64_t)facts.st_size;
  return true;
}

ptrdiff_t prt_os_read(int descriptor, void *buffer, size_t bytes) {
  return _read(descriptor, buffer, bytes < INT_MAX ? (unsigned)bytes : INT_MAX);
}

// A copy: nobody could replace a file that is mapped, as updating a model does.
void *prt_os_map(int descriptor, size_t bytes) {
  uint8_t *data = prt_os_allocate(bytes, PAGE_BYTES);
  for (size_t done = 0; data && done < bytes;) {
    ptrdiff_t got = prt_os_read(descriptor, data + done, bytes - done);
    if (got <= 0) {
      int code = got ? errno : EIO;
      prt_os_free(data);
      errno = code;
      return NULL;
    }
    done += (size_t)got;
  }
  return data;
}

void prt_os_unmap(void *data, size_t bytes) {
  (void)bytes;
  prt_os_free(data);
}

void prt_os_close(int descriptor) { _close(descriptor); }

static unsigned __stdcall enter_thread(void *argument) {
  prt_os_thread *thread = argument;
  thread->run(thread->argument);
  return 0;
}

bool prt_os_thread_start(prt_os_thread *thread) {
  thread->handle = (void *)_beginthreadex(NULL, 0, enter_thread, thread, 0, NULL);
  return thread->handle != NULL;
}

void prt_os_thread_join(prt_os_thread *thread) {
  WaitForSingleObject(thread->handle, INFINITE);
  CloseHandle(thread->handle);
}

void prt_os_yield(void) { SwitchToThread(); }
unsigned prt_os_fork_count(void) { return 0; }

static SRWLOCK *lock_of(prt_os_monitor *monitor) { return (SRWLOCK *)&monitor->lock; }

static CONDITION_VARIABLE *condition_of(prt_os_monitor *monitor) {
  return (CONDITION_VARIABLE *)&monitor->changed;
}

void prt_os_monitor_init(prt_os_monitor *monitor) {
  InitializeSRWLock(lock_of(monitor));
  InitializeConditionVariable(condition_of(monitor));
}

void prt_os_monitor_destroy(prt_os_monitor *monitor) { (void)monitor; }
void prt_os_lock(prt_os_monitor *monitor) { AcquireSRWLockExclusive(lock_of(monitor)); }
void prt_os_unlock(prt_os_monitor *monitor) { ReleaseSRWLockExclusive(lock_of(monitor)); }

void prt_os_wait(prt_os_monitor *monitor) {
  SleepConditionVariableSRW(condition_of(monitor), lock_of(monitor), INFINITE, 0);
}

void prt_os_wake_all(prt_os_monitor *monitor) { WakeAllConditionVariable(condition_of(monitor)); }

#endif
