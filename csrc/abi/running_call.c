// The runtime's one mutable global.
#include "packrt/tvm.h"

#ifdef PACKRT_HOSTED
static _Thread_local packrt_call *running;
#else
static packrt_call *running;
#endif

__attribute__((weak)) packrt_call **packrt_tvm_running_call(void) { return &running; }
