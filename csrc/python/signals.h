// Part of pyloader's extension: runs that give Python's signal handlers a turn between nodes.
#ifndef PYLOADER_SIGNALS_H
#define PYLOADER_SIGNALS_H

#include "../host/os/os.h"
#include "../host/poll.h"

enum { PYLOADER_QUICK_MILLISECONDS = 2 };

typedef struct pyloader_runner {
  packrt_executor *executor;
  packrt_error *error;
  bool quick;  // the last run was over too soon to be worth stopping
} pyloader_runner;

// In Python. It says how long this thread may go on before it asks again.
static packrt_status pyloader_handle_signals(int32_t *milliseconds);

static packrt_status pyloader_poll(void) {
  static _Thread_local int64_t due;
  if (prt_os_milliseconds() < due) return PACKRT_OK;
  int32_t wait = 0;
  packrt_status status = pyloader_handle_signals(&wait);
  due = prt_os_milliseconds() + wait;
  return status;
}

static packrt_status pyloader_poll_hook(void *context, const packrt_executor *executor,
                                        uint32_t node, size_t scratch_bytes) {
  (void)context, (void)executor, (void)node, (void)scratch_bytes;
  return pyloader_poll();
}

// A graph does the same work in every run, so after a quick run its nodes pay for no hook.
static packrt_status pyloader_run(pyloader_runner *runner) {
  packrt_executor *executor = runner->executor;
  packrt_devices *devices = executor->options.devices;
  int64_t started = prt_os_milliseconds();
  if (!runner->quick) packrt_set_hook(executor, pyloader_poll_hook, NULL);
  if (devices) devices->hook_reads_nothing = true;
  packrt_status status = packrt_run(executor, runner->error);
  if (devices) devices->hook_reads_nothing = false;
  packrt_set_hook(executor, NULL, NULL);
  runner->quick =
      status == PACKRT_OK && prt_os_milliseconds() - started < PYLOADER_QUICK_MILLISECONDS;
  return status;
}

static packrt_status pyloader_profile(pyloader_runner *runner, int runs, packrt_node_cost *costs) {
  return prt_profile(runner->executor, runs, costs, pyloader_poll, runner->error);
}

static void pyloader_watch_simulator(packrt_simulator *simulator) {
  prt_simulator_set_poll(simulator, pyloader_poll);
}

#endif
