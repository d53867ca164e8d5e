// Lets a language binding end long work between nodes, as Python must after Ctrl-C.
#ifndef PRT_POLL_H
#define PRT_POLL_H

#include "packrt/host.h"

// Any status but PACKRT_OK ends the run.
typedef packrt_status (*prt_poll)(void);

// packrt_profile, which calls `poll` after each node and leaves its time out. It may be NULL.
packrt_status prt_profile(packrt_executor *executor, int runs, packrt_node_cost *costs,
                          prt_poll poll, packrt_error *error);

// The simulator does all its work in `sync`, and calls `poll` before each queued call.
void prt_simulator_set_poll(packrt_simulator *simulator, prt_poll poll);

#endif
